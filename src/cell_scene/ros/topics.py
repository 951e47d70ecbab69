"""The suite's own topics, relative to the namespace, each with its type and quality of service."""

import re
from dataclasses import dataclass
from typing import Any

from cell_scene_ros import msg
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from std_msgs.msg import Bool


def reliable(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth)


def best_effort(depth: int) -> QoSProfile:
    """Matches every publisher, and never holds one up."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@dataclass(frozen=True)
class Topic:
    name: str
    type: Any
    qos: QoSProfile


MANIFEST = Topic("scene/manifest", msg.Manifest, latched())
SNAPSHOT = Topic("scene/snapshot", msg.SceneSnapshot, latched())
JOINT_RANGES = Topic("scene/joint_ranges", msg.JointRanges, latched())
# The last snapshot that the bridge saw, for a provider that starts again.
RECOVERY = Topic("scene/recovery", msg.SceneSnapshot, latched())
JOURNAL = Topic("scene/journal", msg.Journal, latched(200))  # Deep, so that a recorder gets the first entries.
# What grants trust is never latched: a late subscriber must not be given the word of a dead node.
HEARTBEAT = Topic("scene/heartbeat", msg.Heartbeat, reliable(1))
APPLIED = Topic("scene/applied", msg.AppliedRevision, reliable(128))
OK = Topic("scene/ok", Bool, reliable(1))
WATCHED = Topic("scene/watched", msg.Verdict, reliable(64))
CLAIMS = Topic("scene/claims", msg.Claim, reliable(32))
DECISIONS = Topic("scene/decisions", msg.Decision, reliable(32))
PEERS = Topic("scene/peers", msg.Peer, reliable(16))
DIAGNOSTICS = Topic("/diagnostics", DiagnosticArray, reliable(16))


def permit(instance: str, capability: str) -> Topic:
    return Topic(f"scene/permit/{_token(instance)}/{_token(capability)}", Bool, reliable(1))


def zone(name: str) -> Topic:
    return Topic(f"scene/zone/{_token(name)}", Bool, reliable(1))


def _token(name: str) -> str:
    """A topic name holds only letters, digits and underscores, and no part of it begins with a digit."""
    return re.sub(r"^(?=\d)|[^A-Za-z0-9_]", "_", name)
