"""Runs in HDF5, laid out so that ArviZ and xarray open them too. docs/chains.md has the format."""

import io
import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import h5py
import numpy as np
from h5py import h5a, h5d, h5ds, h5g, h5p, h5s, h5t

from bayesfactor.arrays import Array
from bayesfactor.errors import InputError
from bayesfactor.inference.estimators import Estimates
from bayesfactor.inference.posterior import Posterior, order_by_walker
from bayesfactor.inference.result import (
    Ladder,
    Mode,
    PointwiseLogLikelihood,
    SamplerResult,
    SearchSummary,
)
from bayesfactor.serialization import (
    ESTIMATES_KEYS,
    METADATA_KEYS,
    MODE_KEYS,
    SEARCH_KEYS,
    encode_fields,
)
from bayesfactor.version import VERSION

FORMAT = "bayesfactor-chains"
FORMAT_VERSION = 1
# What a file without the attribute `modes` holds in its place.
NO_MODES = '{"modes": [], "search": null, "periods": {}, "exchangeable": []}'

_hdf5_type = lru_cache(h5t.py_create)
_hdf5_space = lru_cache(h5s.create_simple)
_UTF8_NAME = h5p.create(h5p.LINK_CREATE)
_UTF8_NAME.set_char_encoding(h5t.CSET_UTF8)
# So that the same run always gives the same bytes.
_NO_TIMESTAMPS = h5p.create(h5p.DATASET_CREATE)
_NO_TIMESTAMPS.set_obj_track_times(False)


@dataclass(frozen=True)
class RunMetadata:
    """What a run was made from."""

    priors: Mapping[str, str]
    seed: int
    tol: float | None = None
    model: str = ""
    data: Mapping[str, Array] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)
    fingerprint: str = ""
    version: str = VERSION
    # The parameters that `priors` fixed at a number.
    fixed: Mapping[str, float] = field(default_factory=dict)


def encode_chains(sampled: SamplerResult, origin: RunMetadata) -> bytes:
    """The file's content. Workers on a cluster return it to the client, as they share no disk."""
    attributes = encode_fields(origin, METADATA_KEYS)
    attributes |= {"data": list(origin.data), "n_evals": sampled.n_evals}
    attributes |= {"problems": sampled.problems, "annealing": sampled.annealing.tolist()}
    attributes |= {"crc32": _compute_checksum(sampled)}
    optional = {
        "fixed": dict(origin.fixed),
        "blobs": list(sampled.blobs),
        "pointwise": sampled.pointwise and sampled.pointwise.name,
        "derived_crc32": _compute_derived_checksum(sampled),
    }
    attributes |= {key: value for key, value in optional.items() if value}
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:
        header = {"format": FORMAT, "format_version": FORMAT_VERSION, "run": json.dumps(attributes)}
        _write_attributes(file.id, header | {"modes": json.dumps(_encode_modes(sampled))})
        _write_posterior(file, sampled.posterior)
        if sampled.ladder:
            _write_ladder(file, sampled.ladder)
        if sampled.blobs:
            _write_blobs(file, sampled)
        if sampled.pointwise:
            _write_pointwise(file, sampled.pointwise)
        if origin.data:
            arrays = {
                _escape_link_name(name): np.asarray(values) for name, values in origin.data.items()
            }
            row_count = max(array.size for array in arrays.values())
            _write_group(file, "observed_data", {"row": row_count}, arrays)
    return buffer.getvalue()


def read_chains(path: Path) -> tuple[SamplerResult, RunMetadata]:
    if not path.is_file():
        problem = "is a directory; name one .h5 file in it" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}")
    try:
        with h5py.File(path, "r", locking=False) as file:
            if str(file.attrs.get("format")) != FORMAT:
                raise InputError(f"{path} is an HDF5 file, but bayesfactor did not write it")
            if (version := file.attrs["format_version"]) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}. "
                    "Upgrade bayesfactor"
                )
            return _read_run(file)
    except InputError:
        raise
    except PermissionError:
        raise InputError(f"can't read {path}: permission denied") from None
    except (OSError, LookupError, ValueError, TypeError, RuntimeError, MemoryError) as error:
        if not h5py.is_hdf5(path):
            raise InputError(f"{path} is not an HDF5 file, so it holds no chains") from None
        detail = " ".join(str(error).split())
        raise InputError(f"{path} is truncated or damaged ({detail})") from None


def _encode_modes(sampled: SamplerResult) -> dict[str, Any]:
    search, posterior = sampled.search, sampled.posterior
    return {
        "modes": [encode_fields(mode, MODE_KEYS) for mode in sampled.modes],
        "search": search and encode_fields(search, SEARCH_KEYS),
        "periods": dict(posterior.periods),
        "exchangeable": posterior.exchangeable,
    }


def _compute_checksum(sampled: SamplerResult) -> int:
    """HDF5 itself returns overwritten numbers without complaint."""
    arrays = [sampled.posterior.chains, sampled.posterior.log_l, sampled.annealing]
    if ladder := sampled.ladder:
        estimates = encode_fields(ladder.estimates, ESTIMATES_KEYS)
        scalars = [*estimates.values(), ladder.ell_offset, ladder.pareto_shape]
        arrays += [ladder.betas, ladder.ell, ladder.swap_rates, np.array(scalars)]
    return _compute_crc32(arrays)


def _compute_derived_checksum(sampled: SamplerResult) -> int:
    """Separate, so that a release that reads neither of these groups still verifies the rest."""
    pointwise = [sampled.pointwise.values] if sampled.pointwise else []
    return _compute_crc32([*sampled.blobs.values(), *pointwise])


def _compute_crc32(arrays: list[Array]) -> int:
    checksum = 0
    for array in arrays:
        checksum = zlib.crc32(np.ascontiguousarray(array).data, checksum)
    return checksum


def _escape_link_name(name: str) -> str:
    """HDF5 reads a slash as a path, and the axes have taken some names."""
    if name in ("chain", "draw", "row", "."):
        return f"%{ord(name[0]):X}{name[1:]}"
    return "".join(quote(letter, safe="") if letter in "/%\0" else letter for letter in name)


# A sweep writes hundreds of small files, on which h5py's low-level calls take half the time.
def _write_group(
    file: h5py.File, name: str, axes: Mapping[str, int], arrays: Mapping[str, Array]
) -> h5g.GroupID:
    """An array of fewer dimensions than the group has lies along its first axes."""
    group = h5g.create(file.id, name.encode())
    scales = _write_scales(group, axes)
    for key, array in arrays.items():
        _attach_scales(_write_dataset(group, key, array), scales[: array.ndim])
    return group


def _write_scales(group: h5g.GroupID, axes: Mapping[str, int]) -> list[h5d.DatasetID]:
    scales = []
    for axis, length in axes.items():
        scales.append(_write_dataset(group, axis, np.arange(length, dtype=np.int32)))
        h5ds.set_scale(scales[-1], axis.encode())
    return scales


def _attach_scales(dataset: h5d.DatasetID, scales: list[h5d.DatasetID]) -> None:
    for index, scale in enumerate(scales):
        h5ds.attach_scale(dataset, scale, index)


def _write_dataset(group: h5g.GroupID, name: str, array: Array) -> h5d.DatasetID:
    kind, space = _hdf5_type(array.dtype), _hdf5_space(array.shape)
    dataset = h5d.create(group, name.encode(), kind, space, dcpl=_NO_TIMESTAMPS, lcpl=_UTF8_NAME)
    dataset.write(h5s.ALL, h5s.ALL, np.ascontiguousarray(array), kind)
    return dataset


def _write_attributes(group: h5g.GroupID, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        array = np.array(value, h5py.string_dtype() if isinstance(value, str) else None)
        kind = h5t.py_create(array.dtype, logical=True)
        h5a.create(group, name.encode(), kind, _hdf5_space(array.shape)).write(array)


def _write_posterior(file: h5py.File, posterior: Posterior) -> None:
    ensembles, steps, walkers = posterior.log_l.shape
    axes = {"chain": ensembles, "draw": steps * walkers}
    # So that neighbouring draws are neighbours in time.
    arrays = dict(
        zip(map(_escape_link_name, posterior), map(order_by_walker, posterior.chains), strict=True)
    )
    _write_attributes(_write_group(file, "posterior", axes, arrays), {"walkers": walkers})
    _write_group(file, "sample_stats", axes, {"log_l": order_by_walker(posterior.log_l)})


def _write_blobs(file: h5py.File, sampled: SamplerResult) -> None:
    shape = sampled.posterior.log_l.shape
    _write_group(file, "blobs", {"chain": shape[0], "draw": shape[1] * shape[2]}, {})
    group = file["blobs"]
    for name, blob in sampled.blobs.items():
        key, values = _escape_link_name(name), order_by_walker(blob.reshape(shape + blob.shape[1:]))
        # No escaped name contains "%_", so these axes can't collide with a blob.
        axes = {f"{key}%_{index}": length for index, length in enumerate(blob.shape[1:])}
        scales = [group["chain"].id, group["draw"].id, *_write_scales(group.id, axes)]
        _attach_scales(_write_dataset(group.id, key, values), scales)


def _write_pointwise(file: h5py.File, pointwise: PointwiseLogLikelihood) -> None:
    axes = dict(zip(("chain", "draw", "row"), pointwise.values.shape, strict=True))
    arrays = {_escape_link_name(pointwise.name): pointwise.values}
    group = _write_group(file, "log_likelihood", axes, arrays)
    _write_attributes(group, {"stride": pointwise.stride})
    # The indices of the same draws in the group `posterior`.
    file["log_likelihood/draw"][:] = pointwise.stride * np.arange(axes["draw"])


def _write_ladder(file: h5py.File, ladder: Ladder) -> None:
    axes = dict(zip(("rung", "step", "ensemble", "walker"), ladder.ell.shape, strict=True))
    group = _write_group(file, "ladder", axes, {"ell": ladder.ell, "beta": ladder.betas})
    names = ("path", "ell_offset", "thinning", "swap_rates", "pareto_shape")
    _write_attributes(group, encode_fields(ladder, names))
    _write_attributes(group, encode_fields(ladder.estimates, ESTIMATES_KEYS))


def _read_run(file: h5py.File) -> tuple[SamplerResult, RunMetadata]:
    attributes: dict[str, Any] = json.loads(file.attrs["run"])
    walkers = file["posterior"].attrs["walkers"]

    def order_by_step(dataset: h5py.Dataset) -> Array:
        return dataset[()].reshape(len(dataset), walkers, -1, *dataset.shape[2:]).swapaxes(1, 2)

    names = tuple(attributes["priors"])
    chains = np.array([order_by_step(file["posterior"][_escape_link_name(name)]) for name in names])
    stored = json.loads(file.attrs.get("modes", NO_MODES))
    log_l = order_by_step(file["sample_stats/log_l"])
    posterior = Posterior(names, chains, log_l, stored["periods"], stored["exchangeable"])
    modes = tuple(Mode(*map(mode.get, MODE_KEYS)) for mode in stored["modes"])
    search = stored["search"] and SearchSummary(*map(stored["search"].get, SEARCH_KEYS))
    ladder = _read_ladder(file["ladder"]) if "ladder" in file else None
    problems, annealing = tuple(attributes.pop("problems")), np.array(attributes.pop("annealing"))
    blobs, pointwise = {}, None
    for name in attributes.get("blobs", ()):
        values = order_by_step(file["blobs"][_escape_link_name(name)])
        blobs[name] = values.reshape(-1, *values.shape[3:])
    if name := attributes.get("pointwise"):
        group = file["log_likelihood"]
        values = group[_escape_link_name(name)][()]
        pointwise = PointwiseLogLikelihood(name, values, int(group.attrs["stride"]))
    sampled = SamplerResult(
        posterior,
        ladder,
        attributes.pop("n_evals"),
        problems,
        annealing,
        modes=modes,
        search=search,
        blobs=blobs,
        pointwise=pointwise,
    )
    checksums = attributes["crc32"], attributes.get("derived_crc32", 0)
    if checksums != (_compute_checksum(sampled), _compute_derived_checksum(sampled)):
        raise ValueError("its numbers do not match their checksum")
    attributes["data"] = {
        name: file["observed_data"][_escape_link_name(name)][()] for name in attributes["data"]
    }
    metadata = {key: attributes[key] for key in METADATA_KEYS}
    return sampled, RunMetadata(**metadata, fixed=attributes.get("fixed", {}))


def _read_ladder(group: h5py.Group) -> Ladder:
    attrs = group.attrs
    return Ladder(
        path=attrs["path"],
        betas=group["beta"][()],
        ell=group["ell"][()],
        ell_offset=float(attrs["ell_offset"]),
        thinning=attrs["thinning"],
        swap_rates=attrs["swap_rates"],
        pareto_shape=float(attrs["pareto_shape"]),
        estimates=Estimates(**{name: float(attrs[name]) for name in ESTIMATES_KEYS}),
    )
