"""Random specs over the calls that workload.c makes.

To cover more of the language, add a function to TESTS or ENDINGS, or a value to SOURCES.  No answer
may depend on a time, since each reader has the clock read for it anew.
"""

# What is added to a spec live.  Sources differ in their fields, so each has its own recordings.
SOURCES = ['', '; set source=tracefs', '; set source=bpf']

# For each kind of record: its numeric and text fields, with some values that they take.
NUMBERS = {'fd': [3, 700, 703, 707], 'offset': [-5, 0, 17, 64, 2**40], 'whence': [1, 2],
           'count': [1, 9, 30], 'ret': [-9, -2, 0, 9], 'flags': [1, 64, 524288]}
TEXTS = {'filename': ['/ktrace-qa/a', '/ktrace-qa/b3', '/dev/null'], 'comm': ['one', 'two']}
SUBJECTS = [
    ('syscalls:sys_enter_lseek', ['fd', 'offset', 'whence']),
    ('syscalls:sys_enter_write', ['fd', 'count']),
    ('syscalls:sys_exit_*', ['ret']),
    ('syscalls:sys_enter_openat', ['flags', 'filename']),
    ('syscalls:sys_enter_lseek -> syscalls:sys_exit_lseek by tid', ['fd', 'offset', 'ret']),
    ('syscalls:sys_enter_openat -> syscalls:sys_exit_openat by tid', ['filename', 'ret']),
]
RECORDED = 'syscalls:*'


def compare_number(rng, fields):
    field = rng.choice([name for name in fields if name in NUMBERS])
    operator = rng.choice(['==', '!=', '<', '<=', '>', '>=', '&'])
    return f'{field} {operator} {rng.choice([1, 6, 64] if operator == "&" else NUMBERS[field])}'


def compare_text(rng, fields):
    field = rng.choice([name for name in fields + ['comm'] if name in TEXTS])
    text = rng.choice(TEXTS[field])
    if rng.random() < 0.5:
        return f'{field} {rng.choice(["==", "!="])} "{text}"'
    return f'{field} {rng.choice(["~", "!~"])} "{rng.choice([text[:-1] + "*", "*" + text[2:]])}"'


def among(rng, fields):
    field = rng.choice([name for name in fields if name in NUMBERS])
    return f'{field} in ({", ".join(map(str, rng.sample(NUMBERS[field], 2)))})'


def by_name(rng, fields):
    named = {'ret': ['error == EBADF', 'error != ENOENT'], 'flags': ['flags & O_CLOEXEC'],
             'whence': ['whence == SEEK_CUR']}
    calls = 'syscall in (lseek, openat)' if fields == ['ret'] else 'syscall ~ "*e*"'
    return rng.choice([calls] + [test for name in fields for test in named.get(name, [])])


TESTS = [compare_number, compare_number, compare_text, among, by_name]


def predicate(rng, fields, depth=2):
    if depth == 0 or rng.random() < 0.4:
        return rng.choice(TESTS)(rng, fields)
    joined = rng.choice([' && ', ' || ']).join(predicate(rng, fields, depth - 1) for _ in range(2))
    return f'{rng.choice(["", "", "!"])}({joined})'


def keys(rng, fields):
    made_up = ['comm', 'probe', 'syscall'] + (['error'] if 'ret' in fields else [])
    chosen = rng.sample(fields + made_up, rng.randrange(3))
    return ' by ' + ', '.join(chosen) if chosen else ''


def whole(_rng, _fields):
    return ''


def select(rng, fields):
    return ' | select ' + ', '.join(rng.sample(fields, rng.randint(1, len(fields))))


def count(rng, fields):
    return ' | count' + keys(rng, fields)


def total(rng, fields):
    value = rng.choice([name for name in fields if name in NUMBERS])
    return f' | {rng.choice(["sum", "hist"])} {value}{keys(rng, fields)}'


def stats(rng, fields):
    value = rng.choice([name for name in fields if name in NUMBERS])
    return f' | stats count, {rng.choice(["sum", "min", "max", "p50"])} {value}{keys(rng, fields)}'


def let(rng, fields):
    value = rng.choice([name for name in fields if name in NUMBERS])
    return f' | let part = {value} {rng.choice("/+*")} 3{rng.choice(["", " | count by part"])}'


ENDINGS = [whole, select, count, total, stats, let]


def spec(rng, pid):
    """Returns a spec for one process, and one of SOURCES."""
    probe, fields = rng.choice(SUBJECTS)
    source = rng.choice(SOURCES)
    if 'tracefs' in source:  # which cuts paths short, and so refuses to test them
        fields = [name for name in fields if name != 'filename']
    test = f'TGID == {pid}' + (f' && {predicate(rng, fields)}' if rng.random() < 0.8 else '')
    return f'{probe} | if {test}{rng.choice(ENDINGS)(rng, fields)}', source
