#!/usr/bin/env python3
"""Turns articles on standard input into CSV: make_articles.py COUNT | make_csv.py."""
import csv
import json
import sys

out = csv.writer(sys.stdout)
for number, line in enumerate(sys.stdin):
    article = json.loads(line)
    article |= {"author": article["author"]["name"], "tags": ", ".join(article["tags"])}
    if number == 0:
        out.writerow(article)
    out.writerow(article.values())
