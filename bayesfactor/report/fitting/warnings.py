"""The wording of the fit checks that fail."""

from bayesfactor.arrays import Array
from bayesfactor.fitting.checks.identifiability import Degeneracy
from bayesfactor.fitting.model_fit import ModelFit
from bayesfactor.fitting.noise_selection import FitResults, NoiseReason
from bayesfactor.formatting import format_with_uncertainty, join_names
from bayesfactor.model.noise import NoiseKind
from bayesfactor.option_names import format_option

_SUPERSCRIPTS = {"1": "", "2": "²", "3": "³"}


MAX_LINES_NAMED = 50
NOISE_DESCRIPTIONS = {
    NoiseKind.STATED: "the stated errors",
    NoiseKind.INFERRED: "inferred Gaussian scatter",
    NoiseKind.STUDENT_T: "inferred Student-t scatter",
    NoiseKind.LOGNORMAL: "inferred log-normal scatter",
    NoiseKind.POISSON: "Poisson counting errors",
    NoiseKind.NEGATIVE_BINOMIAL: "negative binomial counts with inferred scatter",
}


def format_chi_square(model_fit: ModelFit) -> str:
    if not model_fit.dof:
        return "There are too few rows to test the fit"
    p_value = model_fit.chi_square_p_value
    shown = "p < 1e-10" if p_value < 1e-10 else f"p = {p_value:.2g}"
    return f"χ² = {model_fit.chi_square:.1f} for {model_fit.dof} degrees of freedom, {shown}"


def list_warnings(results: FitResults) -> list[str]:
    messages = [
        f"{model}: {message}"
        for model, model_fit in results.fits.models.items()
        for message in model_fit.run.problems
    ]
    return [
        *messages,
        *_list_outlier_warnings(results),
        *_list_misfit_warnings(results),
        *results.checks.mismatches,
        *map(_describe_degeneracy, results.checks.degeneracies),
    ]


def _list_outlier_warnings(results: FitResults) -> list[str]:
    if not (lines := results.outlier_lines):
        return []
    shown = ", ".join(map(str, lines[:MAX_LINES_NAMED]))
    if len(lines) > MAX_LINES_NAMED:
        shown += f" and {len(lines) - MAX_LINES_NAMED} more ({format_option('json')} lists all)"
    if results.fits.noise == NoiseKind.STUDENT_T:
        effect = "Student-t noise gives outliers little weight."
    elif results.fits.noise == NoiseKind.NEGATIVE_BINOMIAL:
        effect = "The inferred scatter grows to cover outliers, which still count; check them."
    elif results.reason is NoiseReason.COUNTS:
        effect = "Negative binomial noise, which allows for more scatter, agrees within the errors."
    elif results.reason in (NoiseReason.ERRORS_PASS, NoiseReason.NO_ERRORS):
        effect = "Student-t noise, which gives outliers little weight, agrees within the errors."
    else:
        effect = (
            "Outliers count in full here and may decide the result; try "
            f"{format_option('noise', 'student-t')}."
        )
    opening = f"Lines {shown} are outliers" if len(lines) > 1 else f"Line {shown} is an outlier"
    model = results.fits.best.problem.model
    return [f"{opening} under the {model} model. No row was dropped. {effect}"]


def describe_misfits(results: FitResults) -> list[str]:
    """Return a predicate for each fit check that the best model fails."""
    errors = NOISE_DESCRIPTIONS[(results.superseded or results.fits).noise]
    misfits = [f"does not fit within {errors}"] if results.checks.failed_fit else []
    if name := results.checks.trend_axis:
        misfits.append(f"leaves a trend with {name} in its residuals")
    return misfits


def _list_misfit_warnings(results: FitResults) -> list[str]:
    best, warnings = results.fits.best, []
    model, several = best.problem.model, len(results.fits.models) > 1
    subject = f"Even the best model, {model}," if several else f"The {model} model"
    if failed := results.checks.failed_fit:
        cause = "The error bars are too small, or the model lacks something."
        if failed.problem.likelihood.noise.counts:
            cause = "The counts vary by more than chance, or the model lacks something."
        if results.outlier_lines:
            cause = "Outliers cause some or all of that."
        warnings.append(
            f"{subject} {describe_misfits(results)[0]}: {format_chi_square(failed)}. {cause}"
        )
    if results.reason is NoiseReason.NO_ERRORS and results.checks.has_few_dof:
        warnings.append(
            f"The noise is inferred from only {best.dof} more row(s) than there are parameters, "
            "so a lucky fit can look convincing. Add rows or error bars."
        )
    if name := results.checks.trend_axis:
        warnings.append(
            f"{subject} does not fit the shape of the data: its residuals follow a trend with "
            f"{name}, so the errors of its parameters may be too small."
        )
    return warnings


def _describe_degeneracy(degeneracy: Degeneracy) -> str:
    names, unsampled, draws = degeneracy.names, degeneracy.unsampled, degeneracy.draws
    if len(names) == 1:
        return f"The data say nothing about {names[0]}, so its posterior is its prior."
    ending = "Their separate values rest on their priors."
    if unsampled:
        ending = f"The result rests on the value and error given for {join_names(unsampled)}."
    if degeneracy.powers is not None:
        text = _format_product(names, degeneracy.powers)
    elif degeneracy.coefficients is not None:
        text = _format_sum(names, degeneracy.coefficients)
    else:
        return f"The data fix only a combination of {join_names(names)}. {ending}"
    if draws is None:
        option = format_option("infer", ",".join(unsampled))
        ending += f" For the combination's value, add {option}."
    else:
        text += f" = {format_with_uncertainty(draws.mean(), draws.std())}"
    return f"The data fix only the combination {text}, not {join_names(names)} apart. {ending}"


def _format_product(names: list[str], powers: Array) -> str:
    above, below = (
        [
            name + _SUPERSCRIPTS.get(str(abs(power)), f"^{abs(power)}")
            for name, power in zip(names, powers, strict=True)
            if sign * power > 0
        ]
        for sign in (1, -1)
    )
    divisor = f"({'·'.join(below)})" if len(below) > 1 else "".join(below)
    return "·".join(above) + (f"/{divisor}" if below else "")


def _format_sum(names: list[str], slopes: Array) -> str:
    terms = [
        f" {'+' if slope > 0 else '−'} {f'{abs(slope):.4g}·{name}'.removeprefix('1·')}"
        for name, slope in zip(names, slopes, strict=True)
    ]
    return "".join(terms).removeprefix(" + ")
