"""What the processes of a test's torchrun job do. Each gets the name of a function here."""

import atexit
import json
import os
import signal
import sys
from pathlib import Path

import recbole_ext
from recbole_ext.training.trainer import Trainer


def run_all():
    for name, settings in json.loads(Path("runs.json").read_text()).items():
        try:
            recbole_ext.run(**settings, output_dir=name)
        except recbole_ext.InputError as error:
            print(error)


def run_and_die():
    """The follower is killed in the second phase of the last run."""
    train_epoch = Trainer._train_epoch

    def mortal(trainer, train_data, epoch, **options):
        is_last = trainer.saved_model_file.startswith("broken")
        if is_last and (os.environ["RANK"], trainer.phase, epoch) == ("1", 1, 1):
            os.kill(os.getpid(), signal.SIGKILL)
        return train_epoch(trainer, train_data, epoch, **options)

    Trainer._train_epoch = mortal
    run_all()


def list_threads():
    names = (path.read_text().strip() for path in Path("/proc/self/task").glob("*/comm"))
    Path(f"threads-{os.environ['RANK']}").write_text(" ".join(names))


if __name__ == "__main__":
    atexit.register(list_threads)  # The first to be registered runs last.
    globals()[sys.argv.pop()]()
