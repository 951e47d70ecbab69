"""Starts Python programs by forking a process that has imported them. Emulated, those imports take 15 s each time."""

import multiprocessing
import os
import runpy
import subprocess
import sys

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["support.preloaded"])


def python_words(command):
    """The script or the module that the command runs, with its arguments; None if it runs something else."""
    if command[0] == "cell-scene":
        return ["-m", "cell_scene", *command[1:]]
    if command[0] == sys.executable and command[1] != "-c":
        return [word for word in command[1:] if word != "-P"]
    return None


class Forked:
    """As much of `subprocess.Popen` as the tests use. ``words`` are a script or `-m MODULE`, and its arguments.

    ``stdout`` and ``stderr`` are paths of files to append to.
    """

    def __init__(self, words, stdout, stderr):
        self._process = _CONTEXT.Process(target=_run, args=(words, [stdout, stderr], dict(os.environ)))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        if self.poll() is None:
            raise subprocess.TimeoutExpired(str(self.pid), timeout)
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self._process.kill()


def _run(words, outputs, environment):
    os.environ.clear()
    os.environ.update(environment)
    for stream, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND), stream)
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__")
    else:
        sys.argv = words
        runpy.run_path(words[0], run_name="__main__")
