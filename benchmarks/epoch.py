"""A training epoch of a graph model, against the same model on whole graphs with other kernels."""

import copy
from statistics import median
from typing import Any

import torch
from recbole.config import Config

from benchmarks.common import each_dataset, report, seconds, trainer_of
from benchmarks.peers import PEERS, coo, renormalizing_edge_list
from recbole_ext.training.trainer import Trainer
from tests.plain_hierarchies import PlainABDMBR
from tests.plain_tsl_mbr import PlainTSLMBR


def peer_trainers(config: Config, train: Any) -> dict[str, Trainer]:
    def peer(plain: type, propagation: Any, config: Config = config) -> Trainer:
        return Trainer(config, plain(config, train.dataset, propagation))

    if config["model"] == "ABD_MBR":
        return {"torch.sparse COO": peer(PlainABDMBR, coo)}
    # The authors' code renormalizes in every call, and its second step too runs backward
    # through the graphs. That is the work of the unfrozen schedule.
    unfrozen = copy.deepcopy(config)
    unfrozen["schedule"] = "unfrozen"
    return {name: peer(PlainTSLMBR, make) for name, make in PEERS.items()} | {
        "PyG, used as the authors do": peer(PlainTSLMBR, renormalizing_edge_list, unfrozen)
    }


def main() -> None:
    for config, train, *_ in each_dataset(__doc__):
        ours, peers = trainer_of(config, train), peer_trainers(config, train)
        batches = list(train)

        # The warm-up doubles as the check that all of them compute the same losses.
        for peer in peers.values():
            peer.model.load_state_dict(ours.model.state_dict())
        expected = ours._train_epoch(batches[:1], 0)
        for peer in peers.values():
            torch.testing.assert_close(
                peer._train_epoch(batches[:1], 0), expected, rtol=1e-3, atol=0
            )

        # A peer's one epoch takes minutes. A whole epoch of ours, sampling included, runs after
        # each of its batches, so that both see the machine in the same state.
        our_epochs, their_epochs = [], dict.fromkeys(peers, 0.0)
        for batch in batches:
            for name, peer in peers.items():
                their_epochs[name] += seconds(peer._train_epoch, [batch], 0)
            our_epochs.append(seconds(ours._train_epoch, train, 0))
        report(f"{config['dataset']}, one epoch", median(our_epochs), their_epochs)


if __name__ == "__main__":
    main()
