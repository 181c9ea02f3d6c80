"""A short list of closed ranges, for remembering which times a meter has already been through."""

Spans = list[tuple[int, int]]

_MOST_SPANS = 16


def covers(spans: Spans, point: int) -> bool:
    return any(first <= point <= last for first, last in spans)


def with_span(spans: Spans, first: int, last: int) -> Spans:
    """Add a range, joining those that touch. In a list that is full, the narrowest gap closes."""
    joined: Spans = []
    for span in sorted([*spans, (first, last)]):
        if joined and span[0] <= joined[-1][1] + 1:
            joined[-1] = (joined[-1][0], max(joined[-1][1], span[1]))
        else:
            joined.append(span)
    if len(joined) > _MOST_SPANS:
        at = min(range(1, len(joined)), key=lambda n: joined[n][0] - joined[n - 1][1])
        joined[at - 1 : at + 1] = [(joined[at - 1][0], joined[at][1])]
    return joined
