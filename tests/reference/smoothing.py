"""Each smoothing method as the textbooks write it: a recursion over dictionaries of counts."""

import functools
from collections import Counter, defaultdict

SPECIAL = ("<s>", "</s>", "<unk>")


def choose_vocabulary(sentences, vocab=None, min_count=1, max_vocab=None, unk_first=False):
    """The sentences with <unk> put in, and the ordinary words of the vocabulary."""
    if unk_first:
        seen = set()
        sentences = [[w if w in seen or seen.add(w) else "<unk>" for w in sentence] for sentence in sentences]
    counts = Counter(word for sentence in sentences for word in sentence)
    words = [w for w in (counts if vocab is None else vocab) if w not in SPECIAL]
    words = [w for w in words if min_count == 1 or counts[w] >= min_count]
    words = set(sorted(words, key=lambda w: (-counts[w], w.encode()))[:max_vocab])
    return [[w if w in words else "<unk>" for w in sentence] for sentence in sentences], words


class Reference:
    def __init__(
        self, sentences, order, smoothing, closed=False, no_markers=False, k=1, alpha=0.4, lambdas=0.5, **rules
    ):
        sentences, words = choose_vocabulary(sentences, **rules)
        self.order, self.markers, self.k, self.alpha, self.weight = order, not no_markers, k, alpha, lambdas
        self.vocabulary = words | ({"</s>"} if self.markers else set()) | (set() if closed else {"<unk>"})
        self.method = functools.cache(getattr(self, smoothing.replace("-", "_")))
        self.after = defaultdict(Counter)
        self.before = defaultdict(set)
        for sentence in sentences:
            tokens = self.pad(sentence)
            for start in range(len(tokens)):
                for end in range(start + 1, min(start + order, len(tokens)) + 1):
                    if tokens[end - 1] != "<s>":
                        self.after[tokens[start : end - 1]][tokens[end - 1]] += 1
                        self.before[tokens[start:end]].add(tokens[start - 1] if start else "the start of a line")
        self.after = dict(self.after)
        self.count_counts = functools.cache(self.count_counts)

    def pad(self, sentence):
        return ("<s>", *sentence, "</s>") if self.markers else tuple(sentence)

    def token_probs(self, sentence):
        tokens = self.pad([word if word in self.vocabulary else "<unk>" for word in sentence])
        return [self.prob(tokens[i], tokens[max(0, i - self.order + 1) : i]) for i in range(self.markers, len(tokens))]

    def prob(self, word, history):
        return self.method(word, tuple(history)) if word in self.vocabulary else 0

    def lower(self, word, history):
        return self.method(word, history[1:]) if history else 1 / len(self.vocabulary)

    def is_complete(self, history):
        return len(history) == self.order - 1 or history[:1] == ("<s>",)

    def counts(self, history, continuation=False):
        raw = self.after.get(history, Counter())
        if continuation and not self.is_complete(history):
            return Counter({word: len(self.before[(*history, word)]) for word in raw})
        return raw

    def count_counts(self, length, continuation):
        return Counter(c for h in self.after if len(h) == length for c in self.counts(h, continuation).values())

    def mle(self, word, history):
        counts = self.counts(history)
        return counts[word] / counts.total() if counts else self.lower(word, history)

    def add_k(self, word, history):
        counts = self.counts(history) if self.is_complete(history) else Counter()
        return (counts[word] + self.k) / (counts.total() + self.k * len(self.vocabulary))

    laplace = add_k

    def witten_bell(self, word, history):
        counts = self.counts(history)
        weight = counts.total() / (counts.total() + len(counts)) if counts else 0
        return weight * counts[word] / max(counts.total(), 1) + (1 - weight) * self.lower(word, history)

    def jelinek_mercer(self, word, history):
        counts = self.counts(history)
        weight = self.weight if counts else 0
        return weight * counts[word] / max(counts.total(), 1) + (1 - weight) * self.lower(word, history)

    def absolute(self, word, history, continuation=False):
        counts, n = self.counts(history, continuation), self.count_counts(len(history), continuation)
        if not counts:
            return self.lower(word, history)
        d = n[1] / (n[1] + 2 * n[2]) if n[1] and n[2] else 0.5
        return (max(counts[word] - d, 0) + d * len(counts) * self.lower(word, history)) / counts.total()

    def kneser_ney(self, word, history):
        return self.absolute(word, history, continuation=True)

    def modified_kneser_ney(self, word, history):
        counts, n = self.counts(history, True), self.count_counts(len(history), True)
        if not counts:
            return self.lower(word, history)
        d = [0, 0.5, 1, 1.5]
        if n[1] and n[2] and n[3]:
            y = n[1] / (n[1] + 2 * n[2])
            estimated = [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
            d = [0, *estimated] if min(estimated) > 1e-12 else d
        gamma = sum(d[min(c, 3)] for c in counts.values())
        return (counts[word] - d[min(counts[word], 3)] + gamma * self.lower(word, history)) / counts.total()

    def good_turing(self, r, length):
        n, top = self.count_counts(length, False), 7
        while top and not n[top + 1]:
            top -= 1
        if r > top or not n[1] or (top + 1) * n[top + 1] == n[1]:
            return 1
        common = (top + 1) * n[top + 1] / n[1]
        d = ((r + 1) * n[r + 1] / (r * n[r]) - common) / (1 - common)
        return d if 1e-12 < d < 1 - 1e-12 else 1

    def katz(self, word, history):
        counts = self.counts(history)
        if not counts:
            return self.lower(word, history)
        starred = {w: c * self.good_turing(c, len(history)) for w, c in counts.items()}
        total = counts.total() + (starred == counts)
        left = 1 - sum(starred.values()) / total
        if len(counts) == len(self.vocabulary):
            return starred[word] / total + left * self.lower(word, history)
        if word in counts:
            return starred[word] / total
        return left * self.lower(word, history) / sum(self.lower(w, history) for w in self.vocabulary - counts.keys())

    def stupid_backoff(self, word, history):
        """Brants et al. (2007), with the history padded to full length."""
        steps = self.order - 1 - len(history)
        counts = self.counts(history)
        if history[:1] == ("<s>",) and counts[word]:
            return counts[word] / counts.total()
        while history and not self.counts(history)[word]:
            history, steps = history[1:], steps + 1
        counts = self.counts(history)
        return self.alpha**steps * (counts[word] or self.alpha) / counts.total()
