"""Times the judge's encoders beside ONNX Runtime: the same weights and tokens, integer products, one thread each."""

import json
import logging
import os
import statistics
import subprocess
import tempfile
import timeit
import warnings
from pathlib import Path

import numpy
import onnxruntime
import torch
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

ROOT = Path(__file__).resolve().parent.parent
WEIGHTS = ROOT / "crates" / "sayso-judge" / "weights"
WIDTH = 384
# The model, its words, and the batch: a short effect, a long one, a policy's rules, and two sizes of check.
BATCHES = [
    ("matcher", "minilm-words", 1, 20),
    ("matcher", "minilm-words", 1, 60),
    ("matcher", "minilm-words", 16, 10),
    ("checker", "deberta-words", 1, 40),
    ("checker", "deberta-words", 1, 90),
]


class Encoder(nn.Module):
    """Either encoder over batches of one shape, which is the form that ONNX Runtime runs best."""

    def __init__(self, model: str) -> None:
        super().__init__()
        self.weights = {
            name.removeprefix("encoder."): w for name, w in load_file(WEIGHTS / f"{model}.safetensors").items()
        }
        for name in [name.removesuffix("scale") for name in self.weights if name.endswith("scale")]:
            self.weights[f"{name}weight"] = (self.weights[f"{name}weight"] * self.weights[f"{name}scale"][:, None]).T

    def linear(self, name: str, states: Tensor) -> Tensor:
        return states @ self.weights[f"{name}.weight"] + self.weights[f"{name}.bias"]

    def norm(self, name: str, states: Tensor) -> Tensor:
        return functional.layer_norm(
            states, [WIDTH], self.weights[f"{name}.weight"], self.weights[f"{name}.bias"], 1e-12
        )

    def forward(self, states: Tensor) -> Tensor:
        count, length, distances = int(states.shape[0]), int(states.shape[1]), self.weights.get("distances")
        heads = 12 if distances is None else 6
        states = self.norm("norm", states + self.weights["positions"][:length] if distances is None else states)
        for layer in [
            name.removesuffix("attend.bias") for name in sorted(self.weights, key=len) if "attend.bias" in name
        ]:
            projected = self.linear(f"{layer}attend", states).view(count, length, 3, heads, -1)
            query, key, value = projected.permute(2, 0, 3, 1, 4).unbind()
            scores = query @ key.transpose(2, 3)
            if distances is not None:
                reach, places = len(distances) // 2, numpy.arange(length)
                apart = torch.tensor((places[:, None] - places).clip(-reach, reach) + reach).expand(
                    count, heads, -1, -1
                )
                far = self.linear(f"{layer}attend", distances).view(-1, 3, heads, WIDTH // heads).permute(1, 2, 3, 0)
                far_queries, far_keys = (torch.tensor(part.tolist()) for part in far[:2])
                of_keys = (key @ far_queries).transpose(2, 3).gather(2, apart)
                scores = (scores + (query @ far_keys).gather(3, apart) + of_keys) * 3**-0.5
            attended = (
                ((scores * (WIDTH / heads) ** -0.5).softmax(3) @ value).transpose(1, 2).reshape(count, length, -1)
            )
            states = self.norm(f"{layer}mix_norm", states + self.linear(f"{layer}mix", attended))
            widened = functional.gelu(self.linear(f"{layer}widen", states))
            states = self.norm(f"{layer}norm", states + self.linear(f"{layer}narrow", widened))
        return states


def peer(model: str, vectors: Tensor) -> tuple[float, Tensor]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/model.onnx"
        torch.onnx.export(Encoder(model), (vectors,), path, input_names=["vectors"], dynamo=False)
        graph = optimize_model(path, opt_level=1)
        graph.save_model_to_file(path)
        # Products with the distances' keys and queries stay in floats, as they do in Sayso.
        far = {weight.name for weight in graph.model.graph.initializer if len(weight.dims) == 3}
        kept = [node.name for node in graph.get_nodes_by_op_type("MatMul") if node.input[1] in far]
        floats = {"DefaultTensorType": 1}
        quantize_dynamic(path, path, ["MatMul"], True, True, nodes_to_exclude=kept, extra_options=floats)
        session = onnxruntime.InferenceSession(path, options)
    inputs = {"vectors": vectors.numpy()}
    times = timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=101)
    return statistics.median(times) * 1000, torch.tensor(session.run(None, inputs)[0][0, 0])


def main() -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    torch.manual_seed(1)
    for model, words, count, length in BATCHES:
        tokens, table = torch.randint(2000, 6000, (count, length)), load_file(WEIGHTS / f"{words}.safetensors")
        command = ["cargo", "bench", "--quiet", "--workspace", "--bench", "encoders"]
        question, one_thread = json.dumps([model, tokens.tolist()]), {**os.environ, "RAYON_NUM_THREADS": "1"}
        own, state = json.loads(subprocess.check_output(command, input=question, text=True, cwd=ROOT, env=one_thread))
        theirs, their_state = peer(model, table["words.weight"][tokens] * table["words.scale"][tokens][..., None])
        likeness = float(functional.cosine_similarity(torch.tensor(state), their_state, 0))
        print(f"{model} {count:2} x {length}: Sayso {own:.2f} ms, ONNX Runtime {theirs:.2f} ms, cosine {likeness:.3f}")


if __name__ == "__main__":
    main()
