"""Upgrade the model files of earlier releases as they are opened.

This package alone knows the earlier formats, so a live class can assume today's attributes.

- `format1` converts a file of format 1 to the layout of later formats.
- `objects` upgrades each stored object. Edit its tables to rename a stored class or attribute.
- `legacy_classes` has the behaviour of old models that today's classes cannot reproduce.
- `contents` upgrades what a file holds beside its estimator.

Format 1 is the first release's, and format 2 that of the second and third.
"""
