"""What a filter means, written plainly, and strategies for metadata and filters."""

import operator

from hypothesis import strategies as st

_ORDERS = {"lt": operator.lt, "lte": operator.le, "gt": operator.gt, "gte": operator.ge}


def _kind(value):
    return {bool: "bool", str: "text"}.get(type(value), "number")


def matches(where, metadata):
    return all(_entry(key, value, metadata) for key, value in where.items())


def _entry(key, value, metadata):
    if key == "$not":
        return not matches(value, metadata)
    if key in ("$and", "$or"):
        return (all if key == "$and" else any)(matches(part, metadata) for part in value)
    held = metadata.get(key, [])
    held = held if isinstance(held, list) else [held]
    conditions = value if isinstance(value, dict) else {"eq": value}

    def has(wanted):
        return any(_kind(a) == _kind(b) and a == b for a in held for b in wanted)

    def in_range(element):
        return all(_kind(element) == _kind(bound) and _ORDERS[name](element, bound) for name, bound in bounds)

    tests = {
        "eq": lambda operand: has([operand]),
        "ne": lambda operand: not has([operand]),
        "in": has,
        "nin": lambda operand: not has(operand),
        "exists": lambda operand: (key in metadata) == operand,
    }
    bounds = [(name, operand) for name, operand in conditions.items() if name in _ORDERS]
    others = all(tests[name](operand) for name, operand in conditions.items() if name in tests)
    return others and (not bounds or any(map(in_range, held)))


NUMBERS = [
    0,
    -0.0,
    1,
    1.0,
    -1,
    0.5,
    -0.5,
    5e-324,
    2**53,
    2**53 + 1,
    2.0**53,
    2**63 - 1,
    2.0**63,
    -(2**63),
    -1e300,
]
TEXTS = ["", "1", "a", "a\0", "ab", "b", "é", "\uffff", "😀", "x" * 600]
_fields = st.sampled_from(["a", "ab", "é.b"])
_scalars = st.sampled_from([*NUMBERS, *TEXTS, True, False])
_some = st.lists(_scalars, max_size=3)
_conditions = st.one_of(
    _scalars,
    st.dictionaries(st.sampled_from(["eq", "ne"]), _scalars, min_size=1),
    st.dictionaries(st.sampled_from(["in", "nin"]), _some, min_size=1),
    st.dictionaries(st.sampled_from(list(_ORDERS)), st.sampled_from(NUMBERS), min_size=1),
    st.dictionaries(st.sampled_from(list(_ORDERS)), st.sampled_from(TEXTS), min_size=1),
    st.fixed_dictionaries({"exists": st.booleans()}),
)

metadata = st.dictionaries(_fields, _scalars | _some)
wheres = st.recursive(
    st.dictionaries(_fields, _conditions, min_size=1, max_size=2),
    lambda inner: st.one_of(
        st.fixed_dictionaries({"$not": inner}),
        st.fixed_dictionaries({"$and": st.lists(inner, max_size=3)}),
        st.fixed_dictionaries({"$or": st.lists(inner, max_size=3)}),
    ),
    max_leaves=4,
)
