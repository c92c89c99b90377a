"""Make up a study of whole-slide images for the manual's guides. It needs h5py.

There are 150 patients from three sites, with one or two slides each. Half of the patients have a
lesion, which is a patch of 3 by 3 unusual tiles in their last slide. Both a lesion and a high age
make a mutation more likely, and both raise the hazard of death.
"""

from pathlib import Path

import h5py
import numpy as np
import pandas as pd
from matplotlib.image import imsave

N_PATIENTS, N_FEATURES = 150, 16
GRID, TILE_PIXELS = 12, 256  # a slide is GRID tiles wide and high


def write_slide(name, has_lesion, rng):
    """Write the features of the tiles in a round piece of tissue, and a thumbnail."""
    places = np.column_stack(np.divmod(np.arange(GRID**2), GRID))
    places = places[np.hypot(*(places - (GRID - 1) / 2).T) < rng.uniform(4.5, 5.5)]
    features = rng.standard_normal((len(places), N_FEATURES), dtype=np.float32)
    if has_lesion:
        centre = rng.integers(4, GRID - 4, size=2)
        features[(abs(places - centre) <= 1).all(axis=1), :4] += 2.5
    with h5py.File(f"h5/{name}.h5", "w") as file:
        file["features"], file["coords"] = features, TILE_PIXELS * places
        size = GRID * TILE_PIXELS
        file["coords"].attrs.update(level0_width=size, level0_height=size)
    stain = np.zeros((GRID, GRID))
    stain[places[:, 1], places[:, 0]] = 4 + features[:, 0]
    imsave(f"thumbnails/{name}.png", stain, cmap="RdPu", vmin=0, vmax=10)


def patient_row(number, has_lesion, rng):
    age = rng.integers(40, 80)
    has_mutation = 4 * has_lesion - 2 + (age - 60) / 10 > rng.logistic()
    death = rng.exponential(3000 * np.exp(-2 * has_lesion - age / 25))
    last_seen = rng.uniform(50, 120)
    return {
        "patient": f"p{number}",
        "site": "ABC"[number % 3],
        "age": age,
        "mutation": "yes" if has_mutation else "no",
        "months": round(min(death, last_seen), 1),
        "status": "dead" if death < last_seen else "alive",
    }


if __name__ == "__main__":
    if taken := [
        name for name in ("h5", "thumbnails", "slides.csv", "patients.csv") if Path(name).exists()
    ]:
        raise SystemExit(
            f"{', '.join(taken)}: already here. Use them, or run this in an empty folder."
        )
    Path("h5").mkdir()
    Path("thumbnails").mkdir()
    rng, slides, patients = np.random.default_rng(0), [], []
    for number in range(N_PATIENTS):
        has_lesion = number % 4 >= 2
        for letter in "b" if number % 2 else "ab":
            write_slide(f"s{number}{letter}", has_lesion and letter == "b", rng)
            slides.append({"patient": f"p{number}", "slide": f"s{number}{letter}"})
        patients.append(patient_row(number, has_lesion, rng))
    pd.DataFrame(slides).to_csv("slides.csv", index=False)
    pd.DataFrame(patients).to_csv("patients.csv", index=False)
    print(
        f"Wrote patients.csv, slides.csv, and {len(slides)} files in each of h5/ and thumbnails/."
    )
