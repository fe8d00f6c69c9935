"""Each command's page, as headless Chromium lays it out on a phone."""

import html
import json
import os
import re
import shutil
import subprocess
import tomllib
from unittest.mock import patch

import numpy as np
import pytest

import bayesfactor as bf
from bayesfactor.design.grid import SweepConfig
from bayesfactor.study.loader import EXPERIMENTS

CHROMIUM = shutil.which("chromium")
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE_WIDTH = 360
# Markup, a template, TeX, and a word too long for a line.
ODD = "</td></title><b id=odd>&amp; {{ 7 }} \"'$\\x{$ " + "W" * 40
OWN_TAGS = {
    *("html", "head", "meta", "title", "style", "body", "main", "div", "h1", "h2", "p", "pre"),
    *("figure", "figcaption", "img", "table", "tbody", "tr", "th", "td"),
    *("math", "mrow", "mi", "mn", "mo", "mtext", "mspace", "mfrac", "msqrt", "msub", "msup"),
}

# A page forbids scripts, so it is measured from a frame around it.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><output></output>
<script>
function measure(frame) {
  const page = frame.contentDocument, all = [...page.querySelectorAll("*")];
  const blocks = [...page.querySelectorAll("p, h2, figure")];
  const top = element => element.getBoundingClientRect().top;
  document.querySelector("output").textContent = JSON.stringify({
    tags: all.map(element => element.localName),
    attributes: all.flatMap(element => element.getAttributeNames()),
    styles: [...page.querySelectorAll("style")].map(style => style.textContent).join(),
    images: [...page.images].map(i => [i.src.slice(0, 22), i.naturalWidth, i.alt]),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    first: blocks.sort((a, b) => top(a) - top(b))[0].textContent,
    command: page.querySelector("pre").textContent,
    text: page.querySelector("main").textContent,
  });
}
</script>
<iframe width="%d" height="700" onload="measure(this)" srcdoc="%s"></iframe>"""

pytestmark = pytest.mark.skipif(not (CHROMIUM or os.environ.get("CI")), reason="needs Chromium")


def build_special_character_study():
    """The water clock, with odd text wherever a user can put some."""
    study = tomllib.loads((EXPERIMENTS / "water-clock.toml").read_text(encoding="utf-8"))
    study["title"] = ODD
    study["models"] = {ODD: study["models"]["t-squared"], "rival": study["models"]["t-linear"]}
    for table in ("quantities", "parameters", "models"):
        for entry in study[table].values():
            entry["label"] = ODD
    study["example"] = {"file": str(EXPERIMENTS / "water-clock.csv"), "credit": ODD}
    return study


def run_reproduce(out):
    # Two designs, to keep the test short.
    with patch.object(SweepConfig, "design_values", np.array([8.0, 45])):
        return bf.reproduce(tol=0.05, jobs=1, progress=False, out=out)


COMMANDS = {
    "compare": lambda out: bf.compare(
        study=build_special_character_study(), tol=0.05, jobs=1, out=out
    ),
    "fit": lambda out: bf.fit(study=build_special_character_study(), jobs=1, out=out),
    "workflow": lambda out: bf.workflow(
        study=build_special_character_study(),
        models=[ODD],
        simulations=20,
        tol=0.05,
        jobs=1,
        out=out,
    ),
    "sweep": lambda out: bf.sweep(
        timers={ODD: 0.005}, largest=10, step=3, tol=0.05, jobs=1, progress=False, out=out
    ),
    "reproduce": run_reproduce,
    "inspect": lambda out: bf.inspect(
        bf.evidence(lambda x: -(x[0] ** 2), bf.UnitCube(lambda u: u, [ODD]), tol=0.1, seed=0), out
    ),
}


@pytest.fixture(scope="module", params=COMMANDS)
def page(request, tmp_path_factory):
    assert CHROMIUM, "CI must install Chromium"
    out, browser = tmp_path_factory.mktemp("out"), tmp_path_factory.mktemp("browser")
    report = COMMANDS[request.param](out).report
    source = html.escape((out / "report.html").read_text(encoding="utf-8"))
    (browser / "frame.html").write_text(FRAME % (PHONE_WIDTH, source), encoding="utf-8")
    flags = [*FLAGS, f"--user-data-dir={browser / 'profile'}"]
    flags += ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, "--dump-dom", (browser / "frame.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    measured = json.loads(html.unescape(re.search("<output>(.*?)</output>", dom)[1]))
    return measured | {"name": request.param, "report": report, "out": out}


def test_page_is_self_contained_and_images_decode(page):
    assert len(page["images"]) == len(page["report"].plots) > 0
    for source, width, description in page["images"]:
        assert source == "data:image/png;base64,"
        assert width > 0
        assert description
    assert page["attributes"].count("src") == len(page["images"])
    assert "href" not in page["attributes"]
    assert not re.search(r"url\(|@import", page["styles"])


def test_page_starts_with_conclusion_and_has_command(page):
    assert page["first"] == page["report"].conclusion[0]
    assert page["command"].startswith(f"bayesfactor {page['name']}")
    assert "seed" in page["text"]


def test_page_fits_phone_width(page):
    assert page["overflow"] == 0


def test_page_escapes_user_text(page):
    assert set(page["tags"]) <= OWN_TAGS
    assert "id" not in page["attributes"]
    # reproduce takes no text from the user.
    assert (ODD in page["text"]) == (page["name"] != "reproduce")
    for path in [*page["out"].glob("*.tex"), *page["out"].glob("*.md")]:
        assert not re.search(r"(?<!\\)(<b id|\\x\{)", path.read_text(encoding="utf-8"))
