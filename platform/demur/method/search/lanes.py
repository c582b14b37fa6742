"""The innermost loops of the exhaustive kernels, written as LLVM vector code.

Each folds some rows of a table, LANES wide, into one row of `out`:

    fold(out, at, table, rows, values, n)
    for i in range(n):
        result = step(result, table[rows[i]], values[i])

The result starts at zero and stays in registers throughout, which the compiler does not manage
when the same loop is written over arrays. LLVM maps the vectors to whatever the CPU has. All arrays
are C-contiguous, and `out`, `table` and `values` have one integer type.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 256
_BITS_AT_ONCE = 2048  # Eight of AVX2's sixteen registers.

_Step = Callable[[ir.IRBuilder, ir.Value, ir.Value, ir.Value], ir.Value]


def _fold(step: _Step, *, add_to_out: bool) -> Callable[..., None]:
    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        at, n = arguments[1], arguments[5]
        out, table, rows, values = (
            context.make_array(signature.args[i])(context, builder, arguments[i]).data
            for i in (0, 2, 3, 4)
        )
        bits = signature.args[0].dtype.bitwidth
        vector = ir.VectorType(ir.IntType(bits), _BITS_AT_ONCE // bits)

        def address(array: ir.Value, row: ir.Value, lane: int) -> ir.Value:
            index = builder.add(builder.mul(row, row.type(LANES)), row.type(lane))
            return builder.bitcast(builder.gep(array, [index]), vector.as_pointer())

        for lane in range(0, LANES, vector.count):
            result = cgutils.alloca_once_value(builder, vector(None))
            with cgutils.for_range(builder, n) as loop:
                row = builder.load(builder.gep(rows, [loop.index]))
                entries = builder.load(address(table, row, lane), align=1)
                value = _spread(builder, builder.load(builder.gep(values, [loop.index])), vector)
                builder.store(step(builder, builder.load(result), entries, value), result)
            target, folded = address(out, at, lane), builder.load(result)
            if add_to_out:
                folded = builder.add(folded, builder.load(target, align=1))
            builder.store(folded, target, align=1)

    def fold(_context: Any, out: Any, at: Any, table: Any, rows: Any, values: Any, n: Any) -> Any:
        return types.void(out, types.intp, table, rows, values, types.intp), generate

    compiled: Callable[..., None] = intrinsic(fold)
    return compiled


def _spread(builder: ir.IRBuilder, value: ir.Value, vector: ir.VectorType) -> ir.Value:
    first = builder.insert_element(vector(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _masked(builder: ir.IRBuilder, result: ir.Value, masks: ir.Value, value: ir.Value) -> ir.Value:
    return builder.add(result, builder.and_(masks, value))


def _below(builder: ir.IRBuilder, result: ir.Value, entries: ir.Value, value: ir.Value) -> ir.Value:
    return builder.sub(result, builder.sext(builder.icmp_signed("<", entries, value), result.type))


def _reached(
    builder: ir.IRBuilder, found: ir.Value, entries: ir.Value, value: ir.Value
) -> ir.Value:
    return builder.or_(found, builder.sext(builder.icmp_signed(">", entries, value), found.type))


def _higher(builder: ir.IRBuilder, best: ir.Value, entries: ir.Value, value: ir.Value) -> ir.Value:
    sums = builder.add(entries, value)
    return builder.select(builder.icmp_signed(">", sums, best), sums, best)


sum_masked = _fold(_masked, add_to_out=False)
"""out[at] = the sum of table[rows[i]] & values[i]"""

count_below = _fold(_below, add_to_out=True)
"""out[at] += how often table[rows[i]] < values[i]"""

take_one_if_above = _fold(_reached, add_to_out=True)
"""out[at] -= whether any table[rows[i]] > values[i]"""

highest_sum = _fold(_higher, add_to_out=False)
"""out[at] = the highest of 0 and every table[rows[i]] + values[i]"""
