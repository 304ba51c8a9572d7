"""A script that knows nothing of warmset: it reads a folder of images with a subfolder for each class.

warmset run --stream --data train=default/fashion -- python examples/read_folder.py
"""

import os
from pathlib import Path
from statistics import fmean

from PIL import Image, ImageStat

for folder in sorted(Path(os.environ["WARMSET_DATA_TRAIN"]).iterdir()):
    brightness = [ImageStat.Stat(Image.open(file)).mean[0] for file in sorted(folder.glob("*.png"))]
    print(f"class {folder.name}: {len(brightness):,} images, mean brightness {fmean(brightness):.1f}")
