"""Reads a trajectory controller's parameters, again and again, since they can change and it can be replaced."""

from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters
from rclpy.parameter import parameter_value_to_python

from cell_scene.interlock.controller import PARAMETERS, unmodelled
from cell_scene.ros.runtime.services import Calls
from cell_scene.ros.runtime.worker_loop import Entities, Every

_READ_EVERY_S = 0.5


class ControllerSettings:
    """``objection`` says why no goal may go to the controller, and is empty if one may."""

    def __init__(self, entities: Entities, controller: str) -> None:
        self._controller = controller
        self._listing = Calls(entities, f"{controller}/list_parameters", ListParameters)
        self._getting = Calls(entities, f"{controller}/get_parameters", GetParameters)
        self.waitables = (self._listing, self._getting)
        self._due = Every(_READ_EVERY_S)
        self._unread = f"The parameters of {controller} have not been read. Is it running, and under that name?"
        self.objection = self._unread

    @property
    def are_read(self) -> bool:
        return self.objection != self._unread

    def keep_up(self) -> None:
        self._listing.take_responses()
        self._getting.take_responses()
        if not self._due.due():
            return
        if self._listing.is_ready and self._getting.is_ready:
            self._listing.send(self._ask_for_values)
        else:
            self.objection = self._unread

    def _ask_for_values(self, listing: Any) -> None:
        """Only for those that this version has: one unknown name would leave the whole answer empty."""
        names = [name for name in listing.result.names if name in PARAMETERS]
        self._getting.send(lambda response: self._judge(names, response.values), names=names)

    def _judge(self, names: list[str], values: list[Any]) -> None:
        if len(values) != len(names):
            self.objection = self._unread
            return
        found = dict(zip(names, map(parameter_value_to_python, values), strict=True))
        refusals = unmodelled({name: value for name, value in found.items() if value is not None})
        self.objection = " ".join(f"{self._controller}: {refusal}" for refusal in refusals)
