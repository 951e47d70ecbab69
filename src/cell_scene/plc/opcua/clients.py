from cell_scene.plc.clients import PlcClients

OpcUaClients = PlcClients
