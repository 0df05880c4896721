"""The templates that the page and the report share. Jinja escapes every value, so what users typed stays text."""

from pathlib import Path

from bearingd import __version__
from bearingd.errors import needs_extra
from bearingd.web import facts, phrases, verdict, wording

with needs_extra("web"):
    import jinja2

STATIC = Path(__file__).with_name("static")

templates = jinja2.Environment(
    loader=jinja2.PackageLoader("bearingd.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
templates.filters |= {
    "figure": wording.figure,
    "duration": wording.duration,
    "moment": wording.moment,
    "seconds": wording.seconds,
    "utc": wording.utc,
    "sentence": wording.sentence,
    "words": wording.words,
    "brief": wording.brief,
    "fault_name": verdict.fault_name,
    "facts": facts.facts,
    "stage_words": facts.stage_words,
    "highest": facts.highest,
    "strongest_sensor": facts.strongest_sensor,
    "cited_lines": facts.cited_lines,
    "describe_strikes": facts.describe_strikes,
}
templates.globals |= {"version": __version__, "STATES": phrases.STATES, "LEVELS": facts.LEVELS}
templates.globals["VERDICTS"] = phrases.VERDICTS
