"""The PONS side of scenarios/waypoint-100.toml. PONS scans for peers every 2 s, and its links carry any load."""

import random

import pons

random.seed(1)
moves = pons.generate_randomwaypoint_movement(14_400, 100, 1000, 1000, max_pause=60)
radio = pons.NetworkSettings("radio", range=50, bandwidth=250_000)
nodes = pons.generate_nodes(100, net=[radio], router=pons.routing.EpidemicRouter(capacity=20_000_000))
traffic = {"interval": (10, 20), "src": (0, 100), "dst": (0, 100), "size": 100_000, "id": "M", "ttl": 3600}
sim = pons.NetSim(14_400, nodes, (1000, 1000), moves, [traffic], {"movement_logger": False, "peers_logger": False})
sim.setup()
sim.run()
