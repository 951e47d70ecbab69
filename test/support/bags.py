"""Bags of every kind, written by rosbags. A message is (log time, topic, type, bytes)."""

from rosbags import rosbag1, rosbag2

from support.messages import store_for


def write_bag(path, messages, storage="mcap", compression=None, store=None):
    """``compression``: file, message or storage; for ROS 1, bz2 or lz4."""
    if storage == "ros1":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    connections = {}
    with writer:
        for time_ns, topic, type_name, raw in messages:
            if topic not in connections:
                types = store or store_for("ros1" if storage == "ros1" else "little")
                connections[topic] = writer.add_connection(topic, type_name, typestore=types)
            writer.write(connections[topic], time_ns, raw)
    return path


def write_split_bag(path, parts, storage="mcap"):
    """One file for each list of messages, and no metadata.yaml."""
    path.mkdir()
    for number, messages in enumerate(parts):
        file = storage_file(write_bag(path.with_name(f"{path.name}_part{number}"), messages, storage))
        file.rename(path / f"{path.name}_{number}{file.suffix}")
    return path


def storage_file(bag):
    return bag if bag.is_file() else next(file for file in bag.iterdir() if file.name != "metadata.yaml")
