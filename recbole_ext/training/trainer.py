"""RecBole's trainer, with phases, steps, safe checkpoints and exact resuming."""

import copy
import math
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import recbole.trainer
import torch
from recbole.config import Config
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor, nn

from recbole_ext import ranks
from recbole_ext.allocator import pausing_collection, reusing_memory
from recbole_ext.errors import DivergedError
from recbole_ext.evaluation import Scores
from recbole_ext.files import unique_name
from recbole_ext.models.base import Phase, Step, Stepwise
from recbole_ext.progress import transient_bar
from recbole_ext.training import checkpoint, parallel
from recbole_ext.training.evaluating import EvaluatingTrainer

Epoch = dict[str, Any]
"""`phase` and `epoch` (both from 1), `loss`, `seconds`, and `valid` if it was validated."""


class Trainer(EvaluatingTrainer):
    """Trains our models step by step, and RecBole's exactly as RecBole does."""

    def __init__(self, config: Config, model: nn.Module) -> None:
        Path(config["checkpoint_dir"]).mkdir(parents=True, exist_ok=True)  # RecBole's way races.
        self.phases = model.phases() if isinstance(model, Stepwise) else [Phase()]
        self.phase = 0
        """The index of the current phase."""
        super().__init__(config, model)
        self.saved_model_file = str(
            Path(self.checkpoint_dir, f"{unique_name(config['model'])}.pth")
        )
        self.history: list[Epoch] = []
        self.on_progress: Callable[[Epoch], None] = lambda epoch: None
        """Called when an epoch has been trained, and again if it is then validated."""
        self.kept_epochs: dict[str, int] = {}
        """How long the weights that were kept had trained, by each phase's setting for that."""
        self.data: dict[str, Any] = {}
        """What `checkpoint.describe_data` says of the training data."""
        self._writes_file = True
        self._handover: tuple[dict[str, Any], dict[str, Any]] | None = None
        self._resumed: checkpoint.Checkpoint | None = None

    @pausing_collection()  # The first optimizer imports torch's compiler.
    def _build_optimizer(self, **options: Any) -> torch.optim.Optimizer:
        if len(self.phases) > 1:
            self.learning_rate = self._phase_setting("learning_rate")
        optimizer = super()._build_optimizer(**options)
        if isinstance(self.model, Stepwise) and isinstance(optimizer, torch.optim.Adam):
            for group in optimizer.param_groups:
                group["fused"] = True
        return optimizer

    @reusing_memory()
    def fit(
        self,
        train_data: AbstractDataLoader,
        valid_data: AbstractDataLoader | None = None,
        verbose: bool = True,
        saved: bool = True,
        *args: Any,
        **options: Any,
    ) -> tuple[float, Scores]:
        """Train the phases that are left. The result is the last phase's."""
        self._train_data, self._writes_file = train_data, saved
        self.data = checkpoint.describe_data(train_data._dataset)
        if self._resumed is not None:
            self._take_up(self._resumed)
        while self.phase + 1 < len(self.phases):
            self._limit_epochs()
            # Saving is how RecBole marks the best epoch. A file is written only if `saved`.
            super().fit(train_data, valid_data, verbose, True, *args, **options)
            self._begin_next_phase()
        if self.phase:
            self._limit_epochs()
        return super().fit(train_data, valid_data, verbose, saved, *args, **options)

    def _phase_setting(self, key: str) -> Any:
        own = self.config[self.phases[self.phase].prefix + key]
        return self.config[key] if own is None else own

    def _limit_epochs(self) -> None:
        self.epochs: int = self._phase_setting("epochs")
        self.eval_step = min(self.config["eval_step"], self.epochs)

    def _begin_next_phase(self) -> None:
        """Go back to the best epoch, random states included: the epochs after it leave no trace."""
        assert self._handover is not None
        (weights, random_state), self._handover = self._handover, None
        self.model.load_state_dict(weights)
        checkpoint.restore_random_state(random_state, self._train_data)
        self.phase += 1
        self.logger.info("Phase %d of %d", self.phase + 1, len(self.phases))
        self.phases[self.phase].prepare()
        parallel.follow_leader(self.model)
        self.optimizer = self._build_optimizer()
        self.start_epoch = self.cur_step = 0
        self.best_valid_score = -math.inf if self.valid_metric_bigger else math.inf
        self.best_valid_result = None

    def _keep(self, epochs: int) -> None:
        """Take the model as it is now for the best of its phase."""
        self.kept_epochs[f"{self.phases[self.phase].prefix}epochs"] = epochs
        if self.phase + 1 < len(self.phases):
            weights = copy.deepcopy(self.model.state_dict())
            self._handover = weights, checkpoint.random_state(self._train_data)

    def _train_epoch(
        self,
        train_data: AbstractDataLoader,
        epoch_idx: int,
        loss_func: Any = None,
        show_progress: bool = False,
    ) -> Any:
        started = time.perf_counter()
        if isinstance(self.model, Stepwise):
            self._decay_learning_rate(epoch_idx)
            loss = self._train_steps(train_data, show_progress)
        else:
            loss = super()._train_epoch(
                train_data, epoch_idx, loss_func=loss_func, show_progress=show_progress
            )
        place = {"phase": self.phase + 1, "epoch": epoch_idx + 1}
        self.history.append(place | {"loss": loss, "seconds": time.perf_counter() - started})
        self.on_progress(self.history[-1])
        return loss

    def _decay_learning_rate(self, epoch_idx: int) -> None:
        if (decay := self.config["lr_decay"]) not in (None, 1):
            factor = decay ** (epoch_idx // self.config["lr_decay_epochs"])
            for group in self.optimizer.param_groups:
                group["lr"] = self.learning_rate * factor

    def _train_steps(
        self, train_data: AbstractDataLoader, show_progress: bool
    ) -> tuple[float, ...]:
        """One epoch. Returns each step's loss, summed over the batches."""
        self.model.train()
        steps = parallel.share_epoch(self.model.steps(), train_data)
        totals = torch.zeros(len(steps), device=self.device)
        batches = transient_bar(train_data if steps else (), "Training", show_progress)
        for batch in self.model.regroup(batches):
            totals += torch.stack([self.take_step(step, batch) for step in steps])
        totals = parallel.mean_over_ranks(totals)
        self._check_nan(totals.sum())
        return tuple(totals.tolist())

    def take_step(self, step: Step, batch: Interaction) -> Tensor:
        """An optimizer skips whatever has no gradient, its moments and weight decay included."""
        self.optimizer.zero_grad(set_to_none=True)
        loss = step.loss(batch)
        loss.backward(inputs=step.parameters)
        if self.clip_grad_norm:
            nn.utils.clip_grad_norm_(step.parameters, **self.clip_grad_norm)
        self.optimizer.step()
        return loss.detach()

    def _check_nan(self, loss: Tensor) -> None:
        if loss.isnan():
            raise DivergedError(
                f"The training loss is NaN in epoch {len(self.history) + 1}. "
                f"Try a learning_rate below {self.learning_rate}."
            )

    def _valid_epoch(
        self, valid_data: AbstractDataLoader, show_progress: bool = False
    ) -> tuple[float, Scores]:
        score, result = super()._valid_epoch(valid_data, show_progress)
        self.history[-1]["valid"] = {name: float(value) for name, value in result.items()}
        self.on_progress(self.history[-1])
        return score, result

    def _save_checkpoint(self, epoch: int, verbose: bool = True, **options: Any) -> None:
        # With no epoch left to train RecBole saves "epoch -1", which must not replace a real one.
        if epoch < 0 and self.start_epoch > 0:
            return
        self._keep(epoch + 1)
        if self.config["local_rank"] != 0 or ranks.rank != 0 or not self._writes_file:
            return
        path = options.get("saved_model_file", self.saved_model_file)
        state = {
            "config": self.config,
            "epoch": epoch,
            "cur_step": self.cur_step,
            "best_valid_score": self.best_valid_score,
            "state_dict": self.model.state_dict(),
            "other_parameter": self.model.other_parameter(),
            "optimizer": self.optimizer.state_dict(),
        }
        extras = {
            "history": self.history,
            "earlier_phases": dict(list(self.kept_epochs.items())[: self.phase]),
            "random_state": checkpoint.random_state(self._train_data),
        }
        checkpoint.save(path, state, self.data | extras)
        if verbose:
            self.logger.info("Saved %s", path)

    def resume_checkpoint(self, resume_file: str | Path) -> None:
        """Go on from a checkpoint, so that `fit` ends as if it had never stopped."""
        self.resume_from(resume_file, checkpoint.load(resume_file))

    def resume_from(self, path: str | Path, state: checkpoint.Checkpoint) -> None:
        """`resume_checkpoint`, for a caller who has read the file."""
        with patch.object(torch, "load", return_value=state):
            super().resume_checkpoint(path)
        self._resumed = state

    def _take_up(self, state: checkpoint.Checkpoint) -> None:
        """Restore what RecBole's resuming leaves out, now that the data is known."""
        if extras := state.get(checkpoint.EXTRAS):
            checkpoint.check_data(state, self._train_data._dataset)
            checkpoint.restore_random_state(extras["random_state"], self._train_data)
            self.history, self.kept_epochs = extras["history"], extras.get("earlier_phases", {})
            self.phase = len(self.kept_epochs)
            self.best_valid_result = self.history[-1].get("valid") if self.start_epoch else None
        self._keep(self.start_epoch)
        self._resumed = None


@cache
def extend(stock: type) -> type:
    """`Trainer` on top of one of RecBole's trainers, such as its `KGTrainer`."""
    if issubclass(stock, Trainer):
        return stock
    return (
        Trainer if stock is recbole.trainer.Trainer else type(stock.__name__, (Trainer, stock), {})
    )
