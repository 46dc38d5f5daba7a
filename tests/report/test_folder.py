import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from cskspec.report.folder import write_outputs
from cskspec.report.record import Report
from cskspec.storage.files import TURN_FILE
from tests.report.samples import AWKWARD, failing, passing


def names(folder):
    return {file.name for file in folder.iterdir()} - {TURN_FILE}


def test_report_json_is_the_record(tmp_path):
    write_outputs(failing(AWKWARD), b"patch", tmp_path / "new")
    assert Report.model_validate_json((tmp_path / "new/report.json").read_bytes()) == failing(AWKWARD)


def test_a_failure_leaves_the_good_patch_and_lock(tmp_path):
    write_outputs(passing(), b"patch", tmp_path)
    good = (tmp_path / "patch.lock").read_bytes()
    write_outputs(failing(), b"worse", tmp_path)
    assert (tmp_path / "patch.lock").read_bytes() == good
    assert (tmp_path / "patch.safetensors").read_bytes() == b"patch"
    patches = {"patch.safetensors", "patch.failed.safetensors"}
    assert names(tmp_path) == {"report.json", "report.html", "patch.lock", "patch.failed.lock", *patches}


def test_a_pass_clears_the_failure_and_nothing_else(tmp_path):
    write_outputs(failing(), b"patch", tmp_path)
    (tmp_path / "patch.failed.notes.md").touch()
    write_outputs(passing(), b"patch", tmp_path)
    assert names(tmp_path) == {"report.json", "report.html", "patch.lock", "patch.safetensors", "patch.failed.notes.md"}


def test_reports_need_no_torch():
    modules = ", ".join(f"cskspec.report.{name}" for name in ("folder", "formats", "terminal"))
    script = f"import sys, {modules}; print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_writers_into_one_folder_leave_the_files_of_one_run(tmp_path):
    def write(digest):
        write_outputs(passing(digest=digest), digest.encode(), tmp_path)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, [f"run-{number}" for number in range(8)]))
    last = (tmp_path / "patch.safetensors").read_text()
    assert all(last in (tmp_path / name).read_text() for name in ("patch.lock", "report.json", "report.html"))
