"""Runs rclpy in a process until a signal or a failure ends it."""

import gc
import os
import signal
import sys
import threading
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.exceptions import NameValidationException, ParameterException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from cell_scene.errors import CellSceneError
from cell_scene.ros.runtime import rcl

# A thread that wakes for a message waits this long for a busy one, such as a check. Python's default is 5 ms.
_SWITCH_INTERVAL_S = 0.0002


@contextmanager
def ros_context(ros_arguments: Sequence[str] = ()) -> Iterator[rclpy.Context]:
    """A context of its own. rclpy's signal handlers stay out: they race with spinning, and a clean stop exits 1."""
    context = rclpy.Context()
    try:
        rclpy.init(args=list(ros_arguments), context=context, signal_handler_options=SignalHandlerOptions.NO)
    except (rcl.RclError, rcl.UnknownArgumentsError) as error:
        raise CellSceneError(f"ROS did not take its arguments: {error}") from error
    try:
        yield context
    finally:
        context.try_shutdown()


@contextmanager
def made[N: Node](node_class: Callable[..., N], *arguments: Any, **options: Any) -> Iterator[N]:
    """A node that is destroyed afterwards, so that its peers see it leave."""
    try:
        node = node_class(*arguments, **options)
    except (ParameterException, NameValidationException, rcl.RclError) as error:
        raise CellSceneError(str(error)) from error
    try:
        yield node
    finally:
        node.destroy_node()


@contextmanager
def private_node(namespace: str = "", ros_arguments: Sequence[str] = ()) -> Iterator[Node]:
    """A node in a context of its own, for a program that is no ROS node itself. Nothing spins it."""
    name = f"scene_client_{uuid.uuid4().hex[:8]}"
    with (
        ros_context(ros_arguments) as context,
        made(Node, name, context=context, namespace=namespace, start_parameter_services=False) as node,
    ):
        yield node


class Supervisor:
    """From when it is made, a thread that fails takes the process with it."""

    def __init__(self) -> None:
        self._failure: BaseException | None = None
        self._stopped, self._stop = os.pipe()  # Unlike a threading.Event, safe to use in a signal handler.
        sys.setswitchinterval(_SWITCH_INTERVAL_S)
        threading.excepthook = self._on_thread_failure

    def listen_for_signals(self) -> None:
        """From now on, SIGINT and SIGTERM ask for an orderly stop."""
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        os.set_blocking(self._stop, False)
        signal.set_wakeup_fd(self._stop)

    def spin(self, nodes: Sequence[Node]) -> None:
        """Serves the nodes' lifecycles and parameters. Raises CellSceneError if a failure ended that."""
        gc.collect()
        gc.freeze()  # Or a full collection would go over every import, and hold all threads up meanwhile.
        executor = SingleThreadedExecutor(context=nodes[0].context)
        for node in nodes:
            executor.add_node(node)
        stopping = threading.Event()
        spinner = threading.Thread(target=_spin, args=(executor, stopping), name="executor", daemon=True)
        spinner.start()
        os.read(self._stopped, 1)
        stopping.set()
        executor.wake()
        spinner.join()
        gc.unfreeze()  # Tesseract reports what is left at exit as leaked.
        if self._failure is not None:
            raise CellSceneError(str(self._failure)) from self._failure

    def _on_thread_failure(self, failure: threading.ExceptHookArgs) -> None:
        if not isinstance(failure.exc_value, CellSceneError):
            traceback.print_exception(failure.exc_value)
        self._failure = self._failure or failure.exc_value
        os.write(self._stop, b"!")


def _spin(executor: SingleThreadedExecutor, stopping: threading.Event) -> None:
    while not stopping.is_set():
        try:
            executor.spin_once(timeout_sec=1.0)
        except rcl.RclError as error:  # rclpy raises this for a transition that the current state does not offer.
            print(f"A request was refused: {error}", file=sys.stderr)
