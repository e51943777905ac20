"""Small ResNets, ViT, DETR and wav2vec2 against what their own libraries computed."""

import json

import numpy as np
import pytest

import audio_api
import vision_checkpoints
from support import linnet, linnet_json, run_model
from vision_support import saved, scene


@pytest.mark.parametrize("name", vision_checkpoints.CASES)
def test_a_checkpoint_and_its_lef_give_the_references_outputs(tmp_path, name):
    expected = vision_checkpoints.write(tmp_path / "model", name)
    port = "input_values" if "wav2vec2" in name else "pixel_values"
    linnet("pack", tmp_path / "model", "-o", tmp_path / "model.lef", "--no-measure")
    for model in ("model", "model.lef"):
        outputs = run_model(tmp_path / model, {port: vision_checkpoints.input_for(name)})
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("resnet", {"depths": [1, 1]}, "there is also the tensor"),
        ("resnet", {"architectures": ["ResNetModel"]}, "ForImageClassification"),
        ("vit", {"image_size": 32}, "position_embeddings"),
        ("timm-resnet", {"architecture": "resnetblur50"}, "timm's resnetblur50' is unknown"),
        ("timm-resnet", {"model_args": {"output_stride": 8}}, "output_stride"),
        ("detr", {}, "use it with `linnet detect`"),
        ("wav2vec2", {}, "use it with `linnet ctc`"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tmp_path, name, changes, cause):
    vision_checkpoints.write(tmp_path, name, **changes)
    assert (
        cause in linnet("classify", tmp_path, saved(scene(), tmp_path / "a.png"), status=1).stderr
    )


@pytest.mark.parametrize(("name", "layers"), [("resnet", 12), ("vit", 14)])
def test_a_checkpoint_is_calibrated_on_pictures(tmp_path, name, layers):
    vision_checkpoints.write(tmp_path / "model", name)
    (tmp_path / "model" / "preprocessor_config.json").write_text('{"size": 32}')
    (tmp_path / "samples").mkdir()
    files = [saved(scene(seed=seed), tmp_path / "samples" / f"{seed}.png") for seed in range(4)]
    flags = ["-o", tmp_path / "m.lef", "--calibrate", tmp_path / "samples"]
    assert f"Calibrated {layers} layers" in linnet("pack", tmp_path / "model", *flags).stdout
    [exact], [coded] = (linnet_json("classify", tmp_path / x, files[0]) for x in ("model", "m.lef"))
    assert coded != exact
    assert coded[0] == exact[0] | {"score": pytest.approx(exact[0]["score"], abs=0.02)}


def test_sound_of_any_length_is_spelled(tmp_path):
    vision_checkpoints.write(tmp_path, "wav2vec2", conv_stride=[50, 40])
    (tmp_path / "vocab.json").write_text(json.dumps({"<pad>": 0, "|": 1, "A": 2, "B": 3, "C": 4}))
    noise = np.random.default_rng(0).normal(0, 0.1, 65 * 16000)
    files = [tmp_path / f"{count}.wav" for count in (1, 160000, len(noise))]
    for file in files:
        audio_api.write(file, noise[: int(file.stem)], 16000)
    tiny, short, long = (len(result["ids"]) for result in linnet_json("ctc", tmp_path, *files))
    assert tiny <= 2
    assert 0 < 4 * short < long <= len(noise) / 2000
    assert "a.png" in linnet("ctc", tmp_path, saved(scene(), tmp_path / "a.png"), status=1).stderr
