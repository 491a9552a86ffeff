"""Shows a finished run's or comparison's results, and writes its page again."""

from typing import Any

from gen_da.clock import Clock
from gen_da.errors import InputError
from gen_da.files import read_json
from gen_da.progress import say
from gen_da.report import summary
from gen_da.report.page import write_page
from gen_da.settings import Settings


def report(settings: Settings, clock: Clock) -> dict[str, Any]:
    path = settings.path("model")
    folder = path.parent if path.name in ("report.json", "report.html") else path
    if not (folder / "report.json").is_file():
        raise InputError(f"{path} holds no report.json. Give the out folder of a finished run, demo or compare.")
    content = read_json(folder / "report.json", summary.FORMAT)
    try:
        write_page(folder)
        (summary.show_comparison if "ranking" in content else summary.show_run)(content)
    except (KeyError, TypeError) as error:
        raise InputError(f"{folder / 'report.json'} is damaged: {error!r}.") from error
    say(f"Open {folder / 'report.html'}.")
    return content
