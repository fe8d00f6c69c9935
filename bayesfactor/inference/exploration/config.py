"""The tuning constants of the exploration. Log densities are in nats, and distances in u."""

from dataclasses import dataclass

from bayesfactor.arrays import Array


@dataclass(frozen=True, eq=False)
class ExplorationConfig:
    # --- The arguments of `evidence` ---

    search_effort: float = 1.0
    # Larger efforts, ascending, with which the search of a checkpoint is continued in turn.
    later_efforts: tuple[float, ...] = ()
    # The indices of the parameters that are declared periodic.
    periodic: tuple[int, ...] = ()
    # Known modes, in the normal coordinates u.
    initial_points: Array | None = None

    # --- The prior sample ---

    prior_draw_count: int = 3000
    # The sample grows up to this size while ln L is −∞ or constant at nearly all of its points.
    max_prior_draw_count: int = 1_000_000
    # A plateau this far below the best point has no mass, and is treated as −∞.
    plateau_depth: float = 100.0

    # --- Line scans ---

    # The points on the scan of one coordinate, and the highest modes through which scans pass.
    scan_point_count: int = 96
    scanned_mode_count: int = 3
    # With a single parameter, these points extend the prior sample into the prior's tails.
    line_point_count: int = 500
    # A maximum counts if the valleys beside it are this deep, and in a fine scan this fraction of
    # the interquartile range of the whole line.
    min_prominence: float = 0.5
    relative_prominence: float = 0.25
    # A scan with this many maxima may have skipped some, so finer windows are scanned.
    unresolved_scan_count: int = 8
    # There is one window in each of these equal intervals of the prior. It shrinks through
    # `window_widths`, as fractions of its interval, while it has `unresolved_window_count` valleys.
    interval_count: int = 12
    window_point_count: int = 24
    window_widths: tuple[float, ...] = tuple(3.0**-power for power in range(10))
    unresolved_window_count: int = 4

    # --- Candidates ---

    # Independent searches. If each finds a mode with probability p, the probability that all find
    # one mode and none finds another like it is p⁴(1 − p)⁴, which is at most 0.4%.
    search_count: int = 4
    # Each search copies coordinates from this many of its highest modes.
    donor_count: int = 24
    # This fraction of the draws are jumps from a mode, by these multiples of its width and at most
    # `max_jump`. They find side lobes, and improve maxima where ln L has steps.
    local_fraction: float = 0.08
    jump_scales: tuple[float, float] = (3.0, 60.0)
    max_jump: float = 2.5
    # The other draws are divided in proportion to weights: √(maxima) − 1 for the redraws of each
    # coordinate, and these for the whole prior and for redraws of random coordinates.
    global_weight: float = 2.0
    any_block_weight: float = 0.4
    # Half of the draws from the whole prior move this fraction of the way to a known mode.
    contraction_range: tuple[float, float] = (0.25, 0.7)
    # This fraction of the prior draws is widened by these factors, for modes in the prior's tails.
    tail_fraction: float = 0.1
    tail_scales: tuple[float, float] = (1.5, 6.0)
    # A redraw also takes each other multimodal or periodic coordinate with this probability, as a
    # period needs its epoch, and on average this many unimodal ones, as an amplitude its sign.
    joint_redraw_rate: float = 0.5
    unimodal_redraw_count: float = 0.25
    # The factor on those for other exchangeable blocks, which usually hold a signal already.
    other_block_weight: float = 0.25

    # --- Optimisation ---

    # The best prior draws from which each search starts.
    initial_start_count: int = 2
    # Draws for each later start, per dimension + 3.
    draws_per_start: int = 70
    # Redraws of one coordinate get this × √(draws / (dimension + 3)) more starts.
    extra_start_factor: float = 0.3
    # A coordinate has this many equal intervals for each start, and an interval gives at most one.
    intervals_per_start: int = 8
    # A draw is probably in an unknown basin if its fall in ln L from every known mode is below
    # this fraction of the fall that the mode's Laplace approximation predicts.
    unexplained_ratio: float = 0.5
    max_restart_count: int = 3
    # Two maxima are one mode if the line between them dips by less than this.
    min_valley_depth: float = 0.5
    # Bounds the cost of comparing points with modes, and of evaluating the reference density.
    max_mode_count: int = 400

    # --- The stopping rule ---

    # The least draws while one mode is known. Three parameters stay within 15,000 evaluations.
    draws_per_fourth_power_of_dim: int = 49
    max_unimodal_draw_count: int = 55_000
    # The least draws once a second is known, since there may then be more.
    multimodal_draws_per_squared_dim: int = 7000
    min_multimodal_draw_count: int = 16_000
    max_multimodal_draw_count: int = 160_000
    # Redraws for each maximum of a line scan. One in 4 to 12 for each maximum leads to a given
    # signal, so it is found 5 to 15 times on average.
    draws_per_maximum: float = 60.0
    # Of this many of the highest modes, this fraction may have been found by only one search.
    leading_mode_count: int = 10
    max_singleton_fraction: float = 0.2
    # A mode on which this many draws are expected to have landed does not count against that.
    resolved_hit_count: float = 10.0
    # Two modes differ in a coordinate if they are this many widths apart in it.
    distinct_widths: float = 3.0
    # Maxima whose log densities differ by less than this may be points of one flat ridge.
    level_tolerance: float = 0.02
    # The fraction of Z that may be estimated to lie in unknown modes: under half the default `tol`.
    max_missing_mass: float = 0.004
    # Sampling covers a mode where the log posterior exceeds the particles' fit by less than this.
    max_covered_log_ratio: float = 3.5
    # A round has at least and at most this many draws, and adds this fraction to the total.
    min_round_size: int = 4000
    max_round_size: int = 250_000
    round_growth: float = 0.4
    # Beyond the draws that line scans call for, the search ends after this many evaluations.
    max_search_evals: int = 4_000_000

    # --- Exchangeable blocks ---

    # Blocks are ordered if a valley this deep, for each block but one, lies between their
    # labellings at a mode of at least `min_separated_mass`. Ordering many blocks is costly.
    labelling_valley_depth: float = 2.0
    min_separated_mass: float = 1e-4

    # --- Sequential Monte Carlo ---

    # Enough to fit a covariance. The pilots refine it as far as `tol` needs.
    particles_per_dim: int = 100
    particles_per_squared_dim: int = 3
    min_particle_count: int = 400
    # Times √d, once the fit needs several components.
    curved_particle_count: int = 800
    max_stage_count: int = 1000
    # The most Metropolis moves in a stage, and those between two fits of their proposal density.
    max_move_count: int = 16
    moves_per_fit: int = 4
    # Particles can't mix over this many maxima along a coordinate, so one fit's moves must do.
    rough_maxima_count: int = 50
    # Particles have moved enough once their correlation with their start is about this.
    max_start_correlation: float = 0.35
    # One component whose proposals are accepted this often needs no second. Below the next rate a
    # transport map is tried, and below the last the moves become local.
    good_acceptance_rate: float = 0.6
    poor_acceptance_rate: float = 0.4
    local_move_acceptance_rate: float = 0.25
    # The weight of heavy tails in a proposal density.
    proposal_tail_weight: float = 0.1

    # --- The reference density ---

    # A mode gets a component if the log posterior there exceeds the fit by this, and it has this
    # fraction of Z. Above `min_refitted_mass`, pilots give it enough draws to refit it.
    missed_log_ratio: float = 1.5
    min_mode_mass: float = 1e-6
    min_refitted_mass: float = 0.01
    # New modes take at most this weight in the fit, and above the next they void its transport map.
    max_adopted_weight: float = 0.95
    max_weight_beside_map: float = 0.3
    # A mode that sampling turns up restarts the run if it has this multiple of `tol` of the mass.
    restart_mass: float = 0.3
    # On the prior's path, the weight of the tempered modes in each rung's proposals.
    tempered_mode_weight: float = 0.5
    # A pilot has at least `min_pilot_size` × √d draws, or proportionally fewer above this `tol`.
    min_pilot_size: int = 1000
    full_pilot_tol: float = 0.01
    # The size of a pilot, as a fraction of the draws that the whole run would take, and its limit.
    pilot_fraction: float = 0.3
    max_pilot_size: int = 60_000
    max_training_size: int = 40_000
    # A pilot has this many draws for each component and dimension + 3, and a run this multiple.
    draws_per_component: int = 20
    min_run_factor: int = 5
    # A refit costs about this many of the smallest pilots, and can reach about this multiple of
    # the variance that the defensive components cause.
    refit_cost: int = 3
    achievable_variance_ratio: float = 1.5
    # Refits end after so many, or so many in a row that neither reduce the variance by the factor
    # `variance_margin` nor raise ln Z by `log_z_significance` standard errors.
    max_refit_count: int = 14
    max_failed_refit_count: int = 2
    variance_margin: float = 1.27
    log_z_significance: float = 3.0
    # A fit with more components than this follows a curved shape, so its tails are checked.
    max_simple_count: int = 3
    # Variances of the weights above which: a transport map is tried; the density is refitted at
    # any cost and its tails are checked; chains also make local moves; a variance is unreliable.
    transport_weight_variance: float = 0.25
    refit_weight_variance: float = 0.7
    local_move_weight_variance: float = 8.0
    max_weight_variance: float = 20.0
    # A tail is checked to the resolution `tol`, or to this if that is finer, since a loose run
    # often ends far below `tol`. That takes `tail_pilot_factor` / resolution² draws, and passes if
    # the mass beyond the largest weight is below `negligible_tail` × resolution.
    max_tail_resolution: float = 0.04
    tail_pilot_factor: float = 6.0
    negligible_tail: float = 0.12
    max_tail_fit_count: int = 12
    # After a long search a larger check costs little, so it has this fraction of those draws.
    tail_search_fraction: float = 0.1

    # --- Defensive components. scripts/benchmarks/ablation.py removes each in turn. ---

    # Heavy tails and the path share a weight that grows with the variance of the weights. Its
    # minimum falls with `tol`, within these limits, and is less in one dimension, which has no
    # corners for the fit to miss. They add `defensive_variance_ratio` times it to the variance.
    defensive_weight_per_variance: float = 0.3
    max_defensive_weight: float = 0.25
    defensive_weight_per_tol: float = 30.0
    min_defensive_weights: tuple[float, float] = (0.08, 0.13)
    one_dim_defensive_weight: float = 0.05
    defensive_variance_ratio: float = 0.8
    heavy_tail_weight: float = 0.6
    path_weight: float = 0.4
    path_stage_count: int = 4
    # The total weight of the components that are fitted to the tails.
    tail_fit_weight: float = 0.3
    # Light modes get this multiple of their masses. Those are approximate, so they also share
    # `minor_mode_weight` in proportion to this power of them.
    minor_mass_factor: float = 2.0
    minor_mode_weight: float = 0.03
    mass_exponent: float = 0.25
    # The density for the light modes not found has this weight × √(mass of those found).
    background_weight: float = 1.0
    max_background_weight: float = 0.3
    # Of this many draws from the fit, widened by this factor, those that cross the order of two
    # blocks get components with this weight × √(their fraction).
    crossing_draw_count: int = 4000
    crossing_widening: float = 1.5
    crossing_weight: float = 0.4
