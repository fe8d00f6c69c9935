// The default model of bayesfactor/experiments/water-clock.toml, for stan_speed.py.
data {
  int rolls;
  vector[rolls] distance;
  vector[rolls] water;
}
transformed data {
  // The water collected if g were 1 m/s²: 50 g/s, a solid ball, and a slope of 1 in 10.
  vector[rolls] water_at_unit_g = 50 * sqrt(2 * 1.4 * distance / 0.1);
}
parameters {
  real<lower=0> g;
  real<lower=0> sigma;
}
model {
  g ~ normal(10, 5);
  sigma ~ normal(0, 5);
  water ~ normal(water_at_unit_g * inv_sqrt(g), sigma);
}
