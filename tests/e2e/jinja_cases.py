"""Expressions and statements to compare with Jinja2, one a line."""

# ruff: noqa: E501 - a case cannot be wrapped

VARIABLES = {
    "word": "héllo wörld 😀",
    "odd": "a'b\"c\\\n\t\x00\x7f\x85\xa0\xad\u2028\U000e0001<&>",
    "spaced": "\u3000\x1c a  b\xa0c\u200b \n",
    "xs": [3, 1, 2],
    "floats": [1.0, -0.0, 0.1, 1e15, 1e16, 1e-4, 1e-5, 1.5e300, 123456.789],
    "d": {"z": 1, "a": [True, None, {}], "items": "key", "pop": "key", "B": {"c": []}},
    "people": [
        {"name": "bo", "age": 30, "pets": ["cat"]},
        {"name": "Al", "age": 25, "pets": []},
        {"name": "Bo", "age": 30},
    ],
}

EXPRESSIONS = r"""
none, true, False, 1_000, 1.50, 2e3, 1E-7, (), (1,), [1, 2,], {'a': {'b': 1}}, {1: 2, 1.0: 3, true: 4}
'a' "b", '\x41\101\u00e9\U0001F600\q\'\"\\\a\b\f\v\0', '}} %} {{ {#'
word, odd, "it's", spaced, floats, d, nothing
1 + 2 * 3 - 4, 7 / 2, 6 / 3, 2 ** 3 ** 2, 2 ** -1, 0 ** 0, 1 ** 999, 2.0 ** 0.5, - -1, +true, -0.0
7 // 2, -7 // 2, 7 // -2, -7 % 3, 7 % -3, 6 % -3, 7.5 // 2, -7.5 % 2, 1 // 0.1, 0.0 // -1, 4.0 % -2
true + true, 0.1 + 0.2, 'a' * 3, 2 * [1], (1,) * 0, 'a' * -1, xs + [4], (1,) + (2,)
1 ~ 2 * 3, nothing ~ none ~ xs, -xs[0] | abs, 'a' + word | upper, not 1 == 2, not xs | length
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0 == true, 'a' < 'é' <= 'é', [1, 2] < [1, 2, 0], (2,) >= (1, 5)
9007199254740993 == 9007199254740992.0, [1] == (1,), {'a': 1, 'b': 2} == {'b': 2, 'a': 1}
nothing == other, nothing == none, '1' != 1, range(2) == [0, 1], range(2) == range(0, 2)
'ö' in word, '' in '', 4 not in xs, 'z' in d, 1 in nothing, 2 in range(3), 1 in d.values()
0 or '' or [], 1 and 'a', 0 and nothing.a, 1 or nothing.a, nothing or 2, not nothing
1 if 0 else 2 if 0 else 3, 1 if 0, 1 if 1 if 0, ('a' if 0) ~ 'b'
word[1], word[-1], word[99], xs[-3], xs[-4], xs[true], xs['a'], xs[1.0], none[0], none.a, d[[1]]
d.z, d.a.2, d['B'].c, d.no, d['items'], d.items is callable, d.pop, d['pop'], [[1, 2]].0.1
{}['items'] is defined, {}['update'] is defined, word.isalpha is defined, word.size is defined
word[1:4], word[::-1], word[-2::-3], word[:-99], word[5:2], xs[::2], xs[9:0:-1], xs[none:2], ''[::-1]
(1, 2, 3)[1:], range(9)[2::3] | list, range(5, 0, -2) | list, range(0) | length, range(3)[-1]
spaced.strip(), spaced.lstrip(), spaced.rstrip(), word.strip('h😀é '), 'aa'.rstrip('a'), ' a'.strip('')
spaced.split(), spaced.split(none, 1), spaced.rsplit(maxsplit=1), ''.split(), ''.split(',')
'a,b,,c'.split(','), 'a,b,c'.split(',', 1), 'aaa'.rsplit('aa'), word.rsplit('ö', 1), 'a b'.split(' ', 0)
odd.splitlines(), 'a\r\nb\r\rc\n'.splitlines(true), ''.splitlines()
word.startswith('hé'), word.endswith(('a', '😀')), word.startswith(()), word.removeprefix('hé')
word.removesuffix('😀'), word.removesuffix('x'), word.find('l'), word.rfind('l'), word.find('x')
word.rfind(''), word.count('l'), word.count(''), 'aaa'.count('aa'), '-'.join(d), ''.join([])
word.replace('l', 'LL'), word.replace('l', '', 2), word.replace('', '.'), 'ab'.replace('', '.', 2)
''.replace('', 'a'), 'aaa'.replace('aa', 'b'), 121 | replace(1, none), word | replace('l', '', count=1)
word.upper(), 'Straße'.upper(), 'İ ΟΔΟΣ Σ ΑΣ.Α'.lower(), 'éCOLE x'.capitalize(), 'ßa'.title()
"it's a1b (c-dE)".title(), "it's a1b (c-dE)" | title, none | upper, 'ÀB' | lower, 'aB' | capitalize
'%s, %r, %d%%' % ('a', 'b', 3), '%s' % xs, '%s-%s' | format(1, none), '{}{{{}}}'.format(1, xs)
'{1}{0}{a}'.format('x', 2.0, a=none), dict(d.B, e=1, **{'c': 2}), xs | join(**{'d': '-'}), range(0, *[9, 4]) | list
xs.index(2), xs.count(1), d.get('z'), d.get('no'), d.get('no', 5), d.keys() | list, d.items() | first
d.values() | length, d.keys()[0], dict(d.B, e=1), dict([('a', 1)]), namespace({'a': 1}, b=2)['b']
spaced | trim, 'xax' | trim('x'), 5 | trim, nothing | trim, none | string, nothing | string
'a\n\nb\n' | indent, 'a\n\nb' | indent('> ', true, true), '' | indent(first=true)
odd | e, odd | safe, '<' + odd | safe + '>', '<' ~ odd | safe, '<' | safe | trim + '<', '<' | e | e
' -1_0 ' | int, '+2.9' | int, 'x' | int, 'x' | int(7), none | int, -2.9 | int, true | int, 'inf' | int
'1e3' | float, '.5' | float, '' | float, 2 | float, xs | float(1), -2.5 | abs, true | abs
2.5 | round, 2.675 | round(2), -0.4 | round, 3 | round(1)
word | length, d | count, nothing | length, word | first, word | last, d | last, [] | first, [] | last
word | list, d | list, nothing | list, word | reverse, xs | reverse | list, xs | select | reverse
nothing | default(1), none | default(1), '' | d(1, true), nothing | default, 0 | default(1, boolean=true)
xs | sort, xs | sort(true), ['b', 'A', 'a', 'B'] | sort, ['b', 'A', 'a'] | sort(case_sensitive=true)
people | sort(attribute='age', reverse=true), people | sort(attribute='age,name'), d | dictsort
d | dictsort(true, reverse=true), {'a': 2, 'b': 1} | dictsort(by='value'), nothing | items | list
xs | min, xs | max, [] | max, people | max(attribute='age'), xs | sum, people | sum('age', 0.5)
[1, 1.0, true, '1', 'a', 'A', (1, 2), (1, 2)] | unique | list, people | unique(attribute='name') | list
xs | join, d.a | join(', '), people | join('/', 'name'), nothing | join, word | join('.')
people | map(attribute='pets.0', default='-') | list, people | map(attribute='pets') | list
xs | map('string') | map('replace', '1', 'x') | list, none | map('trim') | list
xs | select('odd') | list, xs | reject('>', 1) | list, [0, 1, ''] | select | list, none | select | list
people | selectattr('pets') | list, people | rejectattr('pets', 'defined') | list
1 if [] | select else 0, 1 if {}.keys() else 0, 1 if namespace() else 0, 1 if range(0) else 0
d | tojson, odd | tojson, floats | tojson, (odd + word) | tojson(ensure_ascii=true), (1, ()) | tojson
d | tojson(indent=2), d | tojson(indent=0), d | tojson(indent='\t', sort_keys=true)
d | tojson(separators=(',', ':')), {1: 1, none: 2, false: 3, 1.5: 4} | tojson
4 is even, 4.0 is odd, 9 is divisibleby 3, 9 is not divisibleby(2), 1 is in xs, 1 is lt 2, 1 is ne 1
1 is sameas true, none is sameas none, xs is sameas xs, xs is sameas xs[:], not nothing is defined
strftime_now('%% a%n'), strftime_now('%b') | length, strftime_now('%-d') | int > 0
""".strip().splitlines()

TYPES = "defined undefined none boolean true false integer float number string mapping iterable sequence callable"
SAMPLES = "nothing none true false 1 0.0 '' [] () {} range(1) d.keys() xs|select d.get"
EXPRESSIONS += [
    ", ".join(f"({sample}) is {test}" for test in TYPES.split()) for sample in SAMPLES.split()
]

STATEMENTS = r"""
{% for x in xs %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.length }}{% endfor %}
{% for x in xs %}{{ loop.first, loop.last, loop.previtem, loop.nextitem, loop.depth }}{% endfor %}
{% for x in xs if x > 1 %}{{ x, loop.last, loop.length, loop.cycle('a', 'b') }}{% endfor %}
{% for a in 'aé' %}{% for b in d if loop.first %}{{ loop.index }}{% endfor %}{{ loop.index }}{% endfor %}
{% for a, (b, c) in [(1, 'xy'), [2, [3, 4]]] %}{{ a, b, c }}{% endfor %}{{ a }}
{% for x in 1, 2: %}{{ x }}{% endfor %}{% for x in nothing %}a{% else %}b{% endfor %}
{% for x in xs %}{% if x == 1 %}{% continue %}{% elif x == 2 %}{% break %}{% endif %}{{ x }}{% endfor %}
{% for x in xs %}{% break %}{% else %}a{% endfor %}{% for x in xs %}{% continue %}{% else %}b{% endfor %}
{% for x in xs %}{% for y in [] %}{% else %}{{ x }}{% break %}{% endfor %}{% endfor %}
{% set n = 0 %}{% for x in xs %}{% set n = n + x %}{{ n }}{% endfor %}{{ n }}
{% for x in xs %}{% if loop.first %}{% set y = 1 %}{% endif %}{{ y is defined }}{% endfor %}
{% set s = namespace(n=0) %}{% for x in xs if s.n < 4 %}{% set s.n = s.n + x %}{% endfor %}{{ s.n }}
{% set s = namespace() %}{% set s.a, b = 1, 2 %}{% set s.c %}x{% endset %}{{ s.a, b, s.c, s.d }}
{% if xs %}{% set word = word[0] %}{% endif %}{{ word }}
{% for x in xs %}[{{ word }}]{% endfor %}{% set word = 1 %}
{% for x in xs %}[{{ word }}]{% endfor %}{% if xs %}{% set word = 1 %}{% endif %}
{% for x in xs %}{% for y in xs %}[{{ word }}]{% endfor %}{% set word = 1 %}{% endfor %}{{ word }}
{% set a | upper | trim %} b{% set c = 1 %}{% endset %}{{ a, c }}{% filter title %}a b{% endfilter %}
{% generation %}{% set a = 1 %}{{ a }}{% endgeneration %}{{ a }}
{% macro f(a, b=a + 1, c=none) %}{{ a, b, c }}{% endmacro %}{{ f(1), f(1, c=2), f(b=0), f(1, 2, 3) }}
{% macro f() %}{{ a }}{{ x }}{% endmacro %}{% set a = 1 %}{% for x in xs %}{{ f() }}{% endfor %}
{% macro f(n) %}{{ n }}{{ g(n - 1) if n }}{% endmacro %}{% set g = f %}{{ f(3) | length }}
{% for x in xs %}{% macro f() %}{{ x, loop.index }}{% endmacro %}{{ f() }}{% endfor %}
{% macro f(word) %}{{ word is defined }}{% set xs = 1 %}{% endmacro %}{{ f() }}{{ xs }}
{% if not xs %}{{ xs | unheard_of }}{% elif 0 %}a{% else %}b{% endif %}
{% set range = 1 %}{{ range }}{ { a } } %} #} {{ {'a': {'b': 1}}}}{% raw %}{{ a }}{% if %}{% endraw %}
""".strip().splitlines()

# Jinja2 raises an error for each of these.
FAULTS = r"""
nothing.a
nothing + 1
nothing | int
nothing | tojson
nothing()
'a' + 1
'a' + none
xs + (1,)
1 < 'a'
1 in 'a'
'a' in none
xs in d
-'a'
1 / 0
1 % 0
none | length
none | list
d[1:]
xs[::0]
xs | select | length
xs | select | last
xs | items | list
[1, 'a'] | sort
d.keys() | tojson
d.update({})
word.split('')
word.strip(1)
','.join(xs)
'%s %s' % 1
xs | trim(1, 2)
xs | tojson(width=1)
raise_exception('no')
1 +
(1]
a b
1 is defined is defined
""".strip().splitlines()

# Jinja2 renders these, and Linnet must say that it cannot.
UNSUPPORTED = r"""
{{ xs | batch(2) | list }}
{{ word is lower }}
{{ word.zfill(20) }}
{{ '%5s' % 1 }}
{{ '{:>3}'.format(1) }}
{{ 'ﬁ'.upper() }}
{{ d.keys() }}
{{ xs | select }}
{{ 10 ** 30 }}
{{ 1e308 * 10 }}
{{ joiner()() }}
{{ (word | safe).split() }}
{% set a = xs | select %}{{ a | first }}{{ a | list }}
{% with a = 1 %}{% endwith %}
{% for x in xs recursive %}{% endfor %}
{% macro f() %}{{ varargs }}{% endmacro %}{{ f() }}
""".strip().splitlines()
