"""Operators that files can hold, but that this release's exporter spells another way.

Their calls are exported as usual, and then rewritten in the file.
"""

import importlib
import math

import pytest
import torch
import torch.nn.functional as F
from torch.export import Dim

import pteron
from harness import Case, assert_matches, cached_folder, integers

aten = torch.ops.aten

SPELLINGS = {
    "aten::_embedding_bag_forward_only": "aten::_embedding_bag",
    "aten::_native_batch_norm_legit_no_training": "aten::_native_batch_norm_legit",
    "aten::permute_copy": "aten::permute",
    "aten::sym_size": "aten::sym_numel",
    "dim_order_ops::_clone_dim_order": "aten::lift_fresh_copy",
    "dim_order_ops::_empty_dim_order": "aten::empty",
    "executorch_prim::trunc": "executorch_prim::sym_int",
    "llama::custom_sdpa": "custom_sdpa",
    "llama::update_cache": "update_cache",
    **{f"executorch_prim::{name}": name for name in ("eq", "ge", "gt", "le", "lt", "floordiv")},
    "executorch_prim::sub": "sub",
}
ASSERTIONS = ("aten::_assert_scalar", "aten::sym_constrain_range_for_size")


class Respelled(Case):
    dynamic_shapes = ({0: Dim("length", max=9)}, None, None)

    def __init__(self):
        super().__init__()
        for name in ("keys", "values", "other_keys", "other_values"):
            self.register_buffer(name, torch.zeros(1, 4, 2, 4))

    def examples(self):
        for length in (9, 4, 5, 6):
            yield torch.rand(length), torch.randn(3, 2, 4), integers(2, 2, low=0, high=3)

    def forward(self, line, x, ids):
        n = line.shape[0]
        truths = n == 5, n >= 5, n > 5, n <= 5, n < 5
        numbers = [
            *(torch.sym_ite(truth, n, n + 9) for truth in truths),
            n // 2,
            20 - n,
            math.trunc(n / 4),
        ]
        normalize = aten._native_batch_norm_legit_no_training
        bag = aten._embedding_bag_forward_only
        return {
            **{f"number {i}": line * number for i, number in enumerate(numbers)},
            "logit": line.logit(),
            "logit, clamped": line.logit(0.3),
            "permuted": x.permute(2, 0, 1).clone(memory_format=torch.contiguous_format),
            "empty": torch.empty(3, 2).copy_(x[..., 0]),
            "put in place": (x + 1).index_put((ids[0],), x[0]),
            "bags": bag(x[:, 0], ids.flatten(), torch.arange(0, 4, 3))[0],
            "normalized": normalize(x, x[0, :, 0], None, x[1, :, 0], x[2, :, 0].exp(), 0.1, 0.2)[0],
            **self.attend(x[None], x[None].sin(), x[None].cos()),
        }

    def attend(self, q, k, v):
        if torch.compiler.is_exporting():
            llama, options = torch.ops.llama, (None, 0.0, True)
            llama.update_cache(k, self.keys, 0)
            llama.update_cache(v, self.values, 0)
            apart = llama.custom_sdpa(q, self.keys, self.values, 0, *options)
            caches = self.other_keys, self.other_values
            return {
                "apart": apart,
                "not causal": llama.custom_sdpa(q, self.keys, self.values, 0, None, 0.0, False),
                "fused": llama.sdpa_with_kv_cache(q, k, v, *caches, 0, 3, *options),
            }
        by_head = [each.transpose(1, 2) for each in (q, k, v)]
        attended = F.scaled_dot_product_attention(*by_head, is_causal=True).transpose(1, 2)
        everywhere = F.scaled_dot_product_attention(*by_head).transpose(1, 2)
        return {"apart": attended, "not causal": everywhere, "fused": attended}


def respell(plan):
    from executorch.exir.schema import Bool, EValue, Instruction, KernelCall, Operator

    plan.values += [EValue(Bool(False)), EValue(Bool(True))]
    false, true = len(plan.values) - 2, len(plan.values) - 1
    for operator in plan.operators:
        operator.name = SPELLINGS.get(operator.name, operator.name)
    instructions = plan.chains[0].instructions
    for call in (instruction.instr_args for instruction in instructions):
        name = plan.operators[call.op_index].name
        if name == "aten::_native_batch_norm_legit":
            call.args.insert(5, false)  # Training.
        if name == "aten::sym_numel":
            del call.args[1]  # The axis.
    for name in ASSERTIONS:
        instructions.append(Instruction(KernelCall(len(plan.operators), [true, false])))
        plan.operators.append(Operator(name, "default"))


def write(folder):
    from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge
    from executorch.exir._serialize._program import deserialize_pte_binary, serialize_pte_binary

    importlib.import_module("executorch.extension.llm.custom_ops.custom_ops")
    case = Respelled()
    traced = torch.export.export(case, case.inputs()[0], dynamic_shapes=case.dynamic_shapes)
    config = EdgeCompileConfig(preserve_ops=[aten.logit.default], _check_ir_validity=False)
    edge = to_edge(traced, compile_config=config)
    program = edge.to_executorch(ExecutorchBackendConfig(run_reinplace_pass=True))
    file = deserialize_pte_binary(program.buffer)
    respell(file.program.execution_plan[0])
    (folder / "model.pte").write_bytes(bytes(serialize_pte_binary(file)))


@pytest.mark.usefixtures("limits")
def test_matches_pytorch():
    with pteron.load(cached_folder("Respelled", write, origin=write) / "model.pte") as model:
        called = {op.name.split(".")[0] for op in model.methods["forward"].operators}
        assert called >= {*SPELLINGS.values(), "aten::index_put_", "aten::logit"}
        assert_matches(model, Respelled())
