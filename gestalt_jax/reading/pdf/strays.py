"""What is drawn apart from the text that it belongs to, or belongs to none."""

import re

import numpy as np

from gestalt_jax.reading.pdf.words import Words

_LOOSE_ACCENTS, _ACCENTED = frozenset("´¨ˇ˚˝"), re.compile(r"(?i)[aeiouyıcnrsz]")


def settled(words: Words) -> Words:
    """Without line numbers, and with drop capitals and accents in their words."""
    return _with_accents_placed(_with_drop_capitals_joined(_without_line_numbers(words)))


def _without_line_numbers(words: Words) -> Words:
    """Review copies number their lines: many rising numbers, one below the other."""
    texts, glued = words.text.tolist(), words.glued
    numbers: list[list[int]] = []  # each digit may be drawn by itself
    for index in [index for index, text in enumerate(texts) if text.isdecimal()]:
        if not glued[index]:
            numbers.append([index, index + 1])
        elif numbers and numbers[-1][1] == index:
            numbers[-1][1] += 1
    short = [(a, b, int(digits)) for a, b in numbers if len(digits := "".join(texts[a:b])) < 6]
    if len(short) < 6:
        return words
    table = np.array(short)
    starts, stops, values = table[np.argsort(words.baseline[table[:, 0]], kind="stable")].T
    baselines, rights = words.baseline[starts], words.right[stops - 1]
    columns = abs(rights - np.unique(np.round(rights / 3) * 3)[:, None]) < 5
    is_kept = np.ones(len(words), bool)
    for column in columns[columns.sum(axis=1) > 5]:
        steps, gaps = np.diff(values[column]), np.diff(baselines[column])
        # The numbers of a page's sections rise too, but more than a line or two apart.
        is_regular = ((steps == 1) | (steps == 5)) & (gaps < 40 * steps)
        if is_regular.sum() >= max(5, 0.7 * len(steps)):
            for start, stop in zip(starts[column], stops[column], strict=True):
                is_kept[start:stop] = False
    return words[is_kept]


def _with_drop_capitals_joined(words: Words) -> Words:
    if not len(large := np.flatnonzero((words.length == 1) & (words.size > 16))):
        return words
    words, is_kept = words[np.arange(len(words))], np.ones(len(words), bool)  # a copy
    for index in large:
        capital, size = words.text[index], words.size[index]
        gap, drop = words.left - words.right[index], words.baseline[index] - words.baseline
        is_beside = (gap > -2) & (gap < 0.5 * size) & (drop > -3) & (drop < size)
        beside = np.flatnonzero(is_beside & (words.size < size / 1.7) & is_kept)
        if not capital.isupper() or not len(beside):
            continue
        first = min(beside, key=lambda each: (round(words.baseline[each]), words.left[each]))
        is_own_word = capital in "AI" and np.sum(words.text[is_kept] == words.text[first]) > 1
        words.text[first] = text = capital + " " * bool(is_own_word) + words.text[first]
        words.length[first], words.left[first] = len(text), words.left[index]
        words.glued[first] = is_kept[index] = False
    return words[is_kept]


def _with_accents_placed(words: Words) -> Words:
    """An accent may be drawn after its word. It goes before the letter that it stands over."""
    if _LOOSE_ACCENTS.isdisjoint(words.text.tolist()):
        return words
    words, is_kept = words[np.arange(len(words))], np.ones(len(words), bool)  # a copy
    texts, left, right, baseline = words.text, words.left, words.right, words.baseline
    for index in [index for index, text in enumerate(texts) if text in _LOOSE_ACCENTS]:
        middle, before = (left[index] + right[index]) / 2, np.flatnonzero(is_kept[:index])[:-13:-1]
        is_under = (left[before] < middle) & (middle < right[before])
        is_under &= abs(baseline[before] - baseline[index]) < words.size[before] / 2
        for under in before[is_under]:
            text = texts[under]
            place = (middle - left[under]) / (right[under] - left[under]) * len(text) - 0.5
            if letters := [found.start() for found in _ACCENTED.finditer(text)]:
                at = min(letters, key=lambda letter: abs(letter - place))
                texts[under], is_kept[index] = text[:at] + texts[index] + text[at:], False
                words.length[under] += 1
                break
    return words[is_kept]
