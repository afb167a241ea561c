"""Random alterations of a trail. Each says which event or seal a verifier must then name."""

import json
import re
from dataclasses import dataclass, field
from random import Random

UNSEALED_FIELDS = {"committed_at", "fingerprint"}
_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|[-0-9.]+')


@dataclass
class Forger:
    """Works on lists of texts, each an event or a seal, and touches each of them only once."""

    random: Random
    events: set[str] = field(default_factory=set)
    seals: set[tuple[str, int]] = field(default_factory=set)
    alterations: int = 0

    def changed(self, text):
        """With another letter or digit in one name or value that is sealed."""
        body = text.find('"seal":{') + 1
        while True:
            tokens = list(_TOKEN.finditer(text, body and body + 6))
            token = self.random.choice(tokens)
            letters = [at for at in range(*token.span()) if text[at].isalnum()]
            if not letters:
                continue
            at = self.random.choice(letters)
            other = self.random.choice("123456789" if text[at].isdigit() else "abcdef")
            forged = text[:at] + other + text[at + 1 :]
            if _sealed_part(forged) != _sealed_part(text):
                return forged

    def inserted(self, text):
        event = json.loads(text)
        seq = self.random.randrange(10**6, 10**7)
        id = f"{event['id'][:24]}{seq:012x}"
        self.events.add(id)
        return text.replace(event["id"], id).replace(f'"seq":{event["seq"]},', f'"seq":{seq},')

    def swapped(self, one, other):
        """Each keeps its id, and gets the other's values."""
        first, second = (re.search(r'"new":\{.*?\}', text)[0] for text in (one, other))
        return one.replace(first, second), other.replace(second, first)

    def alter_events(self, texts, count):
        """Returns what becomes of some of the texts, by their place: any number of texts each."""
        places = self.random.sample(range(len(texts)), 2 * count)
        result = {}
        for place, partner in zip(places[:count], places[count:], strict=True):
            text = texts[place]
            how = self.random.choice(["change", "change", "delete", "insert", "swap", "truncate"])
            if how == "insert":
                result[place] = [text, self.inserted(text)]
            elif how == "swap":
                result[place], result[partner] = ([x] for x in self.swapped(text, texts[partner]))
                self.events.add(json.loads(texts[partner])["id"])
            elif how == "truncate":
                result[place] = [text[: self.random.randrange(1, len(text))]]
            else:
                result[place] = [self.changed(text)] if how == "change" else []
            if how != "insert":
                self.events.add(json.loads(text)["id"])
        self.alterations += count
        return result

    def alter_seals(self, texts, count):
        """Leaves the last alone, since only the trail's end would show its loss."""
        result = {}
        for place in self.random.sample(range(len(texts) - 1), count):
            seal = json.loads(texts[place])["seal"]
            self.seals.add((seal["chain"], seal["number"]))
            result[place] = self.random.choice([[], [self.changed(texts[place])]])
        self.alterations += count
        return result

    def unnamed_in(self, problems):
        """`problems` are pairs of a kind and a subject."""
        subjects = {subject for _, subject in problems}
        seals = set()
        for subject in subjects:
            if found := re.match(r"seals? (\d+)(?: to (\d+))? of chain (\w+)", subject):
                first, last = int(found[1]), int(found[2] or found[1])
                seals |= {(found[3], number) for number in range(first, min(last, 10**4) + 1)}
        return (self.events - subjects) | (self.seals - seals)


def applied(texts, alterations):
    return [new for place, text in enumerate(texts) for new in alterations.get(place, [text])]


def _sealed_part(text):
    try:
        fields = json.loads(text, parse_int=str, parse_float=str)
    except ValueError:
        return text
    return {name: value for name, value in fields.items() if name not in UNSEALED_FIELDS}
