"""A router in PONS that copies a message only to peers likely to meet its destination.

Install PONS with `pip install --no-deps pons-dtn`: what it imports comes with manetsim, in newer releases than it pins.
"""

import random

import pons

from predictor import OnlinePredictor
from predictor.process import PredictorProcess

NODES, SECONDS, SIDE_M = 12, 2400, 500


class ForecastRouter(pons.routing.EpidemicRouter):
    def __init__(self, predictor: PredictorProcess) -> None:
        super().__init__()
        self.predictor = predictor

    def forward(self, msg: pons.Message) -> None:
        forecast = self.predictor.forecast()
        mine = forecast.probability(self.my_id, msg.dst, within=60)
        for peer in self.peers:
            useful = peer == msg.dst or forecast.probability(peer, msg.dst, within=60) > mine + 0.1
            if useful and not self.msg_already_spread(msg, peer):
                self.send(peer, msg)


def report_links(sim: pons.NetSim, predictor: PredictorProcess):
    """PONS has no link events, so this process compares its nodes' lists of peers once a second."""
    known: set[tuple[int, int]] = set()
    while True:
        links = {(a, b) for a, node in sim.nodes.items() for b in node.router.peers if a < b}
        for link in sorted(known - links):
            predictor.link_down(*link)
        for link in sorted(links - known):
            predictor.link_up(*link)
        known = links
        yield sim.env.timeout(1)


def simulate(predicting: bool) -> dict[str, float]:
    random.seed(1)
    moves = pons.generate_randomwaypoint_movement(SECONDS, NODES, SIDE_M, SIDE_M, max_pause=30)
    nodes = pons.generate_nodes(
        NODES, net=[pons.NetworkSettings("wifi", range=80)], router=pons.routing.EpidemicRouter()
    )
    traffic = {"interval": 30, "src": (0, NODES), "dst": (0, NODES), "size": 1000, "id": "M", "ttl": 600}
    quiet = {"movement_logger": False, "peers_logger": False}
    sim = pons.NetSim(SECONDS, nodes, (SIDE_M, SIDE_M), moves, [traffic], quiet)
    if predicting:
        predictor = PredictorProcess(sim.env, OnlinePredictor("faststlsg", slice_s=30))
        for node in nodes:
            node.router = ForecastRouter(predictor)
        sim.env.process(report_links(sim, predictor))
    sim.setup()
    sim.run()
    return sim.routing_stats


if __name__ == "__main__":
    for name, stats in {"epidemic": simulate(False), "forecast": simulate(True)}.items():
        print(f"{name}: delivered {stats['delivered']} of {stats['created']} with {stats['relayed']} transmissions")
