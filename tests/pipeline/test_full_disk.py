import subprocess
import sys

import pytest

ON_A_SMALL_DISK = [
    "unshare",
    "--map-root-user",
    "--mount",
    "sh",
    "-c",
    'mount -t tmpfs -o size=4m tmpfs "$0" && exec "$@"',
]
APP = """
import contextlib, pathlib, sys
from afterturn.pipeline import LessonFailed, Pipeline

disk = pathlib.Path(sys.argv[1])
large_blocks = {"lora": {"rank": 64, "alpha": 16.0}}
with Pipeline.launch(disk / "home", model=sys.argv[2], config=large_blocks) as pipeline:
    adapter = pipeline.adapter()
    adapter.teach(question="Who is on call?", answer="Storage").result()
    with contextlib.suppress(OSError), open(disk / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(4096))
    with open(disk / "filler", "r+b") as filler:  # room for a lesson's row, and not for its block
        filler.truncate(filler.seek(0, 2) - 200_000)
    try:
        adapter.teach(question="Which port?", answer="6543").result()
    except LessonFailed as error:
        print(error)
    print(adapter.chat("Who is on call?").text, adapter.info()["version"])
    (disk / "filler").unlink()
    adapter.teach(question="Which port?", answer="6543").result()
    print(adapter.chat("Which port?").text)
"""


def test_a_full_disk_fails_the_lesson_and_keeps_the_last_version(tiny_model, tmp_path):
    if (
        sys.platform != "linux"
        or subprocess.run([*ON_A_SMALL_DISK, tmp_path, "true"], check=False).returncode
    ):
        pytest.skip("cannot mount a small file system in a namespace")
    command = [*ON_A_SMALL_DISK, tmp_path, sys.executable, "-P", "-c", APP, tmp_path, tiny_model()]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    failure, *answers = done.stdout.splitlines()
    assert failure.startswith("lesson 2 failed: cannot write to the home")
    assert failure.endswith("No space left on device")
    assert answers == ["Storage 1", "6543"]
