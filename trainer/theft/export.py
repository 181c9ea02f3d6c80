"""Write an ensemble as one ONNX graph: `features` in, `log_odds` and the first layer's `trees` out."""

from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from onnx_models.manifest import open_session
from trainer.theft.fitting import TREES_SCALE, Ensemble
from wattlens.arrays import Floats

_TOLERANCE = 1e-3


def export(ensemble: Ensemble, sample: Floats) -> bytes:
    """The graph, checked against LightGBM and scikit-learn on the rows of `sample`."""
    members = len(ensemble.members)
    networks = [member.network for member in ensemble.members]
    weight = ensemble.network_weight
    hidden = np.concatenate([network.coefs_[0] for network in networks], 1)
    own_trees = np.eye(members).repeat(hidden.shape[1] // members, 1) * hidden[-1] * TREES_SCALE
    outputs = [network.coefs_[1] * weight for network in networks]
    constants = {
        "centre": ensemble.centre,
        "scale": ensemble.scale,
        "zero": 0,
        "hidden_weights": np.concatenate([hidden[:-1], own_trees]),
        "hidden_bias": np.concatenate([network.intercepts_[0] for network in networks]),
        "output_weights": np.concatenate([*outputs, np.full((members, 1), 1 - weight)]) / members,
        "output_bias": np.mean([network.intercepts_[1] for network in networks], 0) * weight,
        "mean_weights": np.full((members, 1), 1 / members),
    }
    node = helper.make_node
    nodes = [
        _tree_node(ensemble),
        node("Sub", ["features", "centre"], ["centred"]),
        node("Mul", ["centred", "scale"], ["scaled"]),
        node("IsNaN", ["features"], ["absent"]),
        node("Where", ["absent", "zero", "scaled"], ["filled"]),
        node("Asinh", ["filled"], ["standard"]),
        node("Concat", ["standard", "members"], ["inputs"], axis=1),
        node("Gemm", ["inputs", "hidden_weights", "hidden_bias"], ["linear"]),
        node("Relu", ["linear"], ["hidden"]),
        node("Concat", ["hidden", "members"], ["both"], axis=1),
        node("Gemm", ["both", "output_weights", "output_bias"], ["log_odds"]),
        node("MatMul", ["members", "mean_weights"], ["trees"]),
    ]
    graph = helper.make_graph(
        nodes,
        "theft",
        [helper.make_tensor_value_info("features", TensorProto.FLOAT, ["rows", sample.shape[1]])],
        [
            helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", 1])
            for name in ("log_odds", "trees")
        ],
        [numpy_helper.from_array(np.asarray(value, np.float32), name) for name, value in constants.items()],
    )
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("ai.onnx.ml", 5)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    onnx.checker.check_model(model)
    exported: bytes = model.SerializeToString()
    found = open_session(exported).run(["log_odds"], {"features": sample})[0][:, 0]
    np.testing.assert_allclose(found, ensemble.log_odds(sample), atol=_TOLERANCE, rtol=0)
    return exported


def _tree_node(ensemble: Ensemble) -> onnx.NodeProto:
    """All members' trees in one operator, with an output column for each member."""
    splits: list[tuple[int, float, int, int, int, int, int]] = []
    leaves: list[tuple[int, float]] = []

    def add(tree: dict[str, Any], member: int) -> tuple[int, int]:
        """The index of the tree's root, and whether that is a leaf."""
        if "leaf_value" in tree:
            leaves.append((member, tree["leaf_value"]))
            return len(leaves) - 1, 1
        index = len(splits)
        splits.append((0, 0, 0, 0, 0, 0, 0))
        # A feature that had no NaN in training takes NaN for zero.
        nan_goes_left = tree["default_left"] if tree["missing_type"] == "NaN" else tree["threshold"] >= 0
        branches = *add(tree["left_child"], member), *add(tree["right_child"], member)
        splits[index] = (tree["split_feature"], tree["threshold"], int(nan_goes_left), *branches)
        return index, 0

    roots = []
    for i, member in enumerate(ensemble.members):
        for info in member.trees.dump_model()["tree_info"]:
            tree = info["tree_structure"]
            if "leaf_value" in tree:  # the operator has no way to say that a root is a leaf
                tree = {"split_feature": 0, "threshold": 0, "missing_type": "None"}
                tree |= dict.fromkeys(("left_child", "right_child"), info["tree_structure"])
            roots.append(add(tree, i)[0])
    feature, threshold, nan_left, left, left_is_leaf, right, right_is_leaf = zip(*splits, strict=True)
    return helper.make_node(
        "TreeEnsemble",
        ["features"],
        ["members"],
        domain="ai.onnx.ml",
        n_targets=len(ensemble.members),
        tree_roots=roots,
        nodes_modes=numpy_helper.from_array(np.zeros(len(splits), np.uint8)),  # all are "at most"
        nodes_featureids=feature,
        nodes_splits=numpy_helper.from_array(_round_down(threshold)),
        nodes_missing_value_tracks_true=nan_left,
        nodes_truenodeids=left,
        nodes_trueleafs=left_is_leaf,
        nodes_falsenodeids=right,
        nodes_falseleafs=right_is_leaf,
        leaf_targetids=[member for member, _ in leaves],
        leaf_weights=numpy_helper.from_array(np.array([value for _, value in leaves], np.float32)),
    )


def _round_down(thresholds: tuple[float, ...]) -> Floats:
    """To float32, such that every float32 feature falls on the same side as it does in LightGBM."""
    exact = np.clip(thresholds, -1e30, 1e30)
    near = exact.astype(np.float32)
    return np.where(near > exact, np.nextafter(near, np.float32(-np.inf)), near)
