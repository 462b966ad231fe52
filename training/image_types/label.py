"""Give each real picture a probability for each class, and one for being none of them.

The teacher is SigLIP, zero-shot. It sees only pictures whose source leaves the class open.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers
from gather import CLASSES, SOURCES, folder_of
from PIL import Image

TEACHER = "google/siglip-base-patch16-224"
PROMPTS = {
    "infographic": (
        "an infographic|a colourful infographic with icons and text|an educational poster with "
        "illustrations and text|an infographic that lists facts, tips or steps with icons"
    ),
    "indoor_photo": (
        "a photo taken indoors|a photo of a room|a photo of people indoors|a photo of the interior "
        "of a building|a photo of an office|a photo of a classroom|a photo of a kitchen|a photo of "
        "a bedroom|a photo of a bathroom|a photo of a living room|a photo inside a shop|a photo of "
        "a laboratory|a photo of people at a meeting|a photo of an object on a table|a photo of "
        "food on a plate|a photo of an exhibit in a museum|a photo of a person on a stage|a photo "
        "of a pet at home|a photo of a person indoors"
    ),
    "map": (
        "a map|a geographic map|a map of the world|a map of the united states|a historical map|"
        "a street map|a choropleth map|a weather map"
    ),
    "outdoor_photo": (
        "a photo taken outdoors|a photo of a landscape|a photo of a street|a photo of people "
        "outdoors|a photo of the outside of a building|a photo of a house from outside|a photo of "
        "the sky|a photo of an animal in nature|a photo of plants outdoors|a photo of a vehicle "
        "outdoors|a photo of the sea|a photo of a crowd in the street|an aerial photo|a photo of "
        "a sports field|a photo of ruins or a monument|a photo of a person outdoors|a photo of a "
        "bird or an insect outdoors"
    ),
    "technical_drawing": (
        "a technical drawing|a schematic diagram|a circuit diagram|a block diagram with boxes and "
        "arrows|a flowchart|a network architecture diagram|a physics diagram with arrows|a "
        "labelled scientific illustration|a labelled anatomical diagram|a geometry figure|an "
        "organisation chart"
    ),
    "information_visualisation": (
        "a chart|a bar chart|a line graph|a scatter plot|a pie chart|a histogram|a graph with x "
        "and y axes|a data visualisation|a heat map plot|a table of data|a timeline|a venn diagram"
    ),
    "none": (
        "a painting|an old engraving|a cartoon|a logo|a page of text|a screenshot of software|"
        "an advertisement|a book cover|a telescope image of space|an image of a planet|a "
        "microscope image|an old manuscript|a studio portrait on a plain background"
    ),
}


def label(work):
    model = transformers.AutoModel.from_pretrained(TEACHER, dtype=torch.bfloat16).eval()
    processor = transformers.AutoProcessor.from_pretrained(TEACHER)
    prompts = [text.split("|") for text in PROMPTS.values()]
    owner = np.repeat(range(len(prompts)), [len(group) for group in prompts])
    texts = [f"This is {prompt}." for group in prompts for prompt in group]
    tokens = processor(text=texts, padding="max_length", max_length=64, return_tensors="pt")
    words = _unit(model.text_model(tokens["input_ids"]).pooler_output)
    labels = {}
    for name, source in SOURCES.items():
        files = sorted(folder_of(work, name).glob("*.jpg"))
        allowed = np.array([kind in source["classes"] for kind in CLASSES] + [False])
        if allowed.sum() == 1:
            chances = np.tile(allowed, (len(files), 1)).astype(float)
        else:
            allowed[-1] = True
            vectors = _embed(model, processor, files, work / "teacher" / f"{name}.npy")
            odds = np.exp(model.logit_scale.exp().item() * (vectors @ words.T).astype(float))
            chances = np.stack([odds[:, owner == k].sum(1) for k in range(len(prompts))], 1)
            chances *= allowed
            chances /= chances.sum(1, keepdims=True)
        for file, row in zip(files, chances, strict=True):
            labels[file.relative_to(work).as_posix()] = row.round(3).tolist()
        print(name, np.bincount(chances.argmax(1), minlength=len(prompts)), flush=True)
    (work / "labels.json").write_text(json.dumps(labels))


def _embed(model, processor, files, cache):
    if not cache.exists():
        parts = []
        for start in range(0, len(files), 8):
            pictures = [Image.open(file) for file in files[start : start + 8]]
            pixels = processor(images=pictures, return_tensors="pt")["pixel_values"]
            parts.append(_unit(model.vision_model(pixels.bfloat16()).pooler_output))
        cache.parent.mkdir(exist_ok=True)
        np.save(cache, np.concatenate(parts))
    return np.load(cache)


def _unit(vectors):
    return torch.nn.functional.normalize(vectors.float(), dim=1).numpy()


if __name__ == "__main__":
    with torch.inference_mode():
        label(Path(sys.argv[1]))
