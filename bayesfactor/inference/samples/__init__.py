"""The evidence from posterior draws that another sampler has made."""
