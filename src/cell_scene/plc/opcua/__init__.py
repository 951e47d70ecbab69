"""PackML from OPC UA servers. Unlike the other sources it has a thread and a clock: the bridge runs it."""
