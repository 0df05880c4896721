"""What was learned and how it was judged: as the model's card, and as a page with the cases that changed."""

from collections import Counter
from pathlib import Path

from bearingd.web.markup import STATIC, templates
from bearingd_training.compare.tables import markdown
from bearingd_training.learn.backups import Site
from bearingd_training.learn.candidate import Candidate
from bearingd_training.learn.comparison import HEADER, LEFT_OUT_DAMAGED, LEFT_OUT_SOUND


def summary(site: Site, candidate: Candidate) -> list[str]:
    samples = site.samples
    verdicts = Counter((life.verdict or "not recorded").replace("_", " ") for life in site.lives)
    paragraphs = [
        f"{len(site.lives)} replaced bearing(s): {', '.join(f'{n} {words}' for words, n in verdicts.most_common())}. "
        f"{len(samples)} labelled captures were used, of {len({each.place for each in samples})} asset(s)."
    ]
    if candidate.tuned:
        bearings, better, worse = candidate.tuned.tally(LEFT_OUT_SOUND, LEFT_OUT_DAMAGED)
        harm = "; ".join(candidate.tuned.worse()).lower()
        paragraphs.append(
            f"Fine-tuned, the classifier did better on {better} and worse on {worse} of {bearings} bearing(s) "
            f"left out{f', and was worse on the whole ({harm})' if harm else ''}. "
            + ("It is taken." if candidate.is_tuned else "That shows no gain, so the network in use is kept.")
        )
    else:
        paragraphs.append("With one asset, none can be left out, so the classifier's network in use is kept.")
    if candidate.health_problem:
        paragraphs.append(f"The health network in use is kept ({candidate.health_problem}).")
    for (gateway, asset), found in candidate.harmless.items():
        strikes = ", ".join(f"{each.rate_hz:.1f} Hz up to {each.most_g:.2g} g" for each in found)
        paragraphs.append(f"Harmless on {asset} of {gateway}: strikes at {strikes}.")
    return paragraphs


def card(site: Site, candidate: Candidate) -> str:
    return "\n\n".join([*summary(site, candidate), markdown(HEADER, candidate.comparison.rows())]) + "\n"


def write_report(path: Path, site: Site, candidate: Candidate) -> None:
    comparison = candidate.comparison
    changed = [each for each in comparison.results if each.in_use.words != each.candidate.words]
    page = templates.get_template("comparison.html").render(
        style=(STATIC / "style.css").read_text("utf-8"),
        objection=comparison.objection(),
        summary=summary(site, candidate),
        header=HEADER,
        rows=comparison.rows(),
        changed=sorted(changed, key=lambda each: (each.change >= 0, not each.change)),
    )
    path.write_text(page, encoding="utf-8")
