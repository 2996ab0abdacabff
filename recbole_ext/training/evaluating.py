"""RecBole's trainer, with the plugin's evaluation of what follows the protocol."""

from pathlib import Path

import numpy as np
import recbole.trainer
import torch
from recbole.data.dataloader import AbstractDataLoader
from recbole.data.interaction import Interaction
from torch import Tensor

from recbole_ext import ranks
from recbole_ext.allocator import reusing_memory
from recbole_ext.data.clicks import ClickDataset
from recbole_ext.data.target_loader import TargetLoader
from recbole_ext.evaluation import Scores
from recbole_ext.evaluation.clicks import score_clicks
from recbole_ext.evaluation.ranking import Ranking, rank
from recbole_ext.models.base import Stepwise
from recbole_ext.progress import transient_bar
from recbole_ext.training import checkpoint


class EvaluatingTrainer(recbole.trainer.Trainer):
    ranking: Ranking | None = None
    """The lists behind the latest evaluation, if it was a full ranking of purchases."""
    predictions: np.ndarray | None = None
    """Those lists' items, or the click probabilities of the latest evaluation."""

    @reusing_memory()
    @torch.no_grad()
    def evaluate(
        self,
        eval_data: AbstractDataLoader,
        load_best_model: bool = True,
        model_file: str | Path | None = None,
        show_progress: bool = False,
    ) -> Scores | None:
        if not eval_data:
            return None
        if load_best_model:
            # RecBole's models keep their `other_parameter` on whichever device it is loaded.
            device = "cpu" if isinstance(self.model, Stepwise) else self.device
            state = checkpoint.load(model_file or self.saved_model_file, device)
            checkpoint.check_ids(state, eval_data._dataset)
            self.model.load_state_dict(state["state_dict"])
            self.model.load_other_parameter(state.get("other_parameter"))
        self.ranking = self.predictions = None
        self.model.eval()
        needs_every_rank = self.eval_collector.register.need("rec.meanrank")
        if isinstance(eval_data._dataset, ClickDataset):
            result = self._evaluate_clicks(eval_data, show_progress)
        elif isinstance(eval_data, TargetLoader) and not needs_every_rank:
            result = self._evaluate_ranking(eval_data, show_progress)
        else:
            return super().evaluate(eval_data, load_best_model=False, show_progress=show_progress)
        self.wandblogger.log_eval_metrics(result, head="eval")
        return result

    def _evaluate_clicks(self, loader: AbstractDataLoader, show_progress: bool) -> Scores:
        batches = transient_bar(loader, "Scoring", show_progress)
        inputs = (batch for batch, *_ in batches)
        chances = ranks.map_shared(lambda b: self.model.predict(b.to(self.device)).cpu(), inputs)
        self.predictions = torch.cat([block.view(-1) for block in chances]).numpy()
        return score_clicks(loader._dataset, torch.from_numpy(self.predictions), self.evaluator)

    def _evaluate_ranking(self, loader: TargetLoader, show_progress: bool) -> Scores:
        self.tot_item_num = loader._dataset.item_num
        self.item_tensor = loader._dataset.get_item_feature().to(self.device)
        if isinstance(self.model, Stepwise):
            self.model.expect(len(loader.users))
        items = rank(loader, self._score_all_items, max(self.config["topk"]), show_progress)
        self.ranking = Ranking(loader, items, self.evaluator, self.eval_collector.data_struct)
        self.predictions = items
        return self.ranking.scores()

    def _score_all_items(self, users: Interaction) -> Tensor:
        """RecBole's own call, which knows what to do for a model that only scores pairs."""
        return self._full_sort_batch_eval((users, None, None, None))[1]
