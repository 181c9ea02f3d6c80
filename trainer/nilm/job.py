"""What `wattlens train nilm` does, from paths to a saved and scored model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from onnx_models.manifest import load_model
from onnx_models.nilm import NilmManifest
from trainer.datasets import Home, Trace
from trainer.nilm import tuning
from trainer.nilm.recipe import BUILT_IN, Recipe
from trainer.nilm.scores import report_home
from trainer.nilm.training import Trained, split_homes, train, unrecorded
from wattlens.errors import WattlensError
from wattlens.settings import load_toml

T = TypeVar("T")
# Takes each appliance's labels.
Reader = Callable[[Mapping[str, Sequence[str]]], Iterator[T]]


def load_start(model: str) -> Trained:
    return Trained(*load_model(None if model == "shipped" else Path(model), "nilm", NilmManifest))


def load_recipe(config: Path | None, start: Trained | None, **options: Any) -> Recipe:
    """The defaults, then the settings file, then the options that were given."""
    built_in = {"appliances": {name: each.model_dump() for name, each in BUILT_IN.items()}}
    defaults = tuning.tuning_defaults(start.manifest) if start else built_in
    recipe = load_toml(config, Recipe, defaults) if config else Recipe.model_validate(defaults)
    if start and recipe.network.model_dump() != start.manifest.network:
        raise WattlensError(f"{config}: [network] cannot change the shape of the model given to --from")
    return recipe.model_copy(update={name: value for name, value in options.items() if value is not None})


def run_training(
    read_homes: Reader[Home],
    read_traces: Reader[Trace],
    hold_out: Sequence[str],
    recipe: Recipe,
    start: Trained | None,
    out: Path,
) -> Iterator[str]:
    """Train and save a model in `out`, saying what happens on the way."""
    out.mkdir(parents=True, exist_ok=True)
    homes, held_homes = split_homes(read_homes(recipe.labels), hold_out)
    traces = list(read_traces(recipe.labels))
    missing = unrecorded(recipe, homes, traces)
    known = start.manifest.appliances if start else BUILT_IN
    if unknown := [name for name in missing if name not in known]:
        raise WattlensError(
            f"no recording has a column or channel for {', '.join(unknown)}; check its `labels`"
        )

    held_days, training_homes, before = [], homes, start.open() if start else None
    if before:
        if recipe.held_out_share:
            held_days = [(home, tuning.last_days(home, recipe.held_out_share)) for home in homes]
            training_homes = [tuning.without(*each) for each in held_days]
        training_homes = [tuning.with_estimates(home, before, missing) for home in training_homes]
    elif missing:
        yield f"Left out of the model, as nothing records them: {', '.join(missing)}."
        kept = {name: each for name, each in recipe.appliances.items() if name not in missing}
        recipe = recipe.model_copy(update={"appliances": kept})

    yield f"Training on {', '.join(home.name for home in homes)}, and {len(traces)} traces."
    checkpoint = out / "checkpoint.npz"
    trained = train(training_homes, traces, recipe, start=start, checkpoint=checkpoint)
    trained.save(out)
    checkpoint.unlink()
    yield f"Wrote {out / 'nilm.onnx'} ({len(trained.graph) / 1e6:.1f} MB) and its manifest."

    model = trained.open()
    for home, slots in held_days:
        assert before
        yield "\n" + tuning.compare(before, model, home, slots)
    for home in held_homes:
        yield "\n" + report_home(model, home)
