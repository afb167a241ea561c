"""The column types of the random workload, each with awkward values in their text form."""

DEFINITIONS = """
CREATE TYPE public.mood AS ENUM ('sad', 'o"k', 'null');
CREATE TYPE public.pair AS (a float8, "B b" text, c jsonb, d date[]);
CREATE DOMAIN public.amount AS numeric CHECK (VALUE IS DISTINCT FROM 13);
CREATE DOMAIN public.numbers AS int[];
CREATE DOMAIN public.document AS jsonb;
CREATE EXTENSION hstore;
"""

# Hardly compressible, so it is stored out of line.
_LONG = "".join(f"{n * 2654435761 % 2**32:x}" for n in range(700))

VALUES: dict[str, list[str]] = {
    "boolean": ["t", "f"],
    "smallint": ["0", "-32768", "32767"],
    "bigint": ["-9223372036854775808", "9223372036854775807", "9007199254740993"],
    "real": ["0", "-0", "NaN", "-Infinity", "1.1754944e-38", "3.4028235e+38", "0.1"],
    "float8": ["0", "-0", "NaN", "Infinity", "5e-324", "1.7976931348623157e308", "0.3", "1e15"],
    "numeric": ["0", "0.00", "1.0", "1.00", "NaN", "-Infinity", "1e-30", "9" * 40 + ".5", "-1e4"],
    "numeric(6,-2)": ["100", "-12345678"],
    "money": ["0", "-1234.56", "92233720368547758.07"],
    "text": ["", "null", "***", "12e999999999", 'a"b\\c\n\t\x01', "é😀\u2028", _LONG, "x" * 9000],
    "varchar(20)": ["", "it's", " padded "],
    "char(4)": ["", "a", "abcd"],
    '"char"': ["a", "", "\\377"],
    "name": ["pg_class", "A b"],
    "bytea": ["\\x", "\\x00ff22", "\\x" + "ab" * 3000],
    "uuid": ["00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"],
    "date": ["2024-02-29", "0044-03-15 BC", "infinity", "5874897-12-31", "0001-01-01"],
    "timestamp": ["2024-02-29 23:59:59.999999", "4713-01-01 00:00 BC", "-infinity", "1999-12-31"],
    "timestamptz": ["1883-11-18 12:00:00.01-07:52:58", "294276-12-30 00:00Z", "0001-01-01 00:00+9"],
    "time": ["00:00", "24:00", "12:34:56.789"],
    "timetz": ["00:00+15:59", "23:59:59.999999-03:30"],
    "interval": ["PT0S", "P1Y-2M3DT-4H", "P-1DT0.000001S", "PT2562047788H"],
    "json": ["null", '{"a": 1,  "a": 2}', '"\\u0000"', "1e999999", "[ ]"],
    "jsonb": ["null", '"null"', '{"a": [1.0, null, {}], "": "\\n"}', "[]", "true", "-0.10", '""'],
    "public.document": ["null", '"text"', '{"a": 1}'],
    "inet": ["127.0.0.1", "::1/64"],
    "bit varying": ["", "0010"],
    "point": ["(0.1,-0)", "(NaN,1e300)"],
    "polygon": ["((0,0),(1,1),(0.1,2))", "((1,1))"],
    "tsvector": ["", "'a b':1A c"],
    "oid": ["0", "4294967295"],
    "regtype": ["integer", "public.mood"],
    "int4range": ["empty", "[1,5)", "(,)"],
    "tstzrange": ['["2020-01-02 03:04+05",infinity)', "empty"],
    "datemultirange": ["{}", "{[2020-01-02,2020-02-01),[2021-01-01,)}"],
    "public.mood": ["sad", 'o"k', "null"],
    "public.amount": ["1.50", "NaN"],
    "public.hstore": ["", 'a=>NULL, "b c"=>"\\""'],
    "public.pair": [
        "(,,,)",
        '(-0,"",null,{})',
        '(1.5,"a,b","[1]","{2020-01-02}")',
        '(NaN,x,"""s""",)',
    ],
    "int[]": ["{}", "{1,NULL}", "[0:1]={1,2}", "{{1,2},{3,4}}"],
    "text[]": ["{}", '{"",NULL,"NULL","a\\"b"}', "{{a},{b}}"],
    "float8[]": ["{-0}", "{NaN,0.1}"],
    "jsonb[]": ['{"[1]","[2]"}', "{null,NULL}", '{"null"}', '{"{}","\\"a\\"",1}'],
    "json[]": ['{"{ }"}', "{}"],
    "box[]": ["{(1,1),(0,0);(2,2),(1,1)}"],
    "public.pair[]": ['{"(,,,)",NULL}', '{"(1,a,2,)"}'],
    "public.numbers[]": ['{"{1}","{2,3}"}', "{}"],
}

# For the second column of a key.
KEY_TYPES = ["text", "numeric", "uuid", "timestamptz", "float8", "int[]", "public.mood", "jsonb"]
