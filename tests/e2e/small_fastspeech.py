"""A small FastSpeech 2 and HiFi-GAN from `transformers`, with random weights, as a staged voice."""

import warnings

import torch
import transformers

import tiny_vits
from speech_support import tiny_config
from staged_support import MELS, operator, write_voice

WIDTH = 32


def make_networks():
    torch.manual_seed(0)
    widths = ["encoder_linear_units", "decoder_linear_units", "speech_decoder_postnet_units"]
    widths += [f"{name}_predictor_channels" for name in ("duration", "pitch", "energy")]
    config = transformers.FastSpeech2ConformerConfig(
        vocab_size=tiny_vits.SYMBOLS,
        num_speakers=tiny_vits.SPEAKERS,
        num_mel_bins=MELS,
        hidden_size=WIDTH,
        encoder_layers=2,
        decoder_layers=2,
        **dict.fromkeys(widths, 48),
    )
    acoustic = transformers.FastSpeech2ConformerModel(config).eval()
    acoustic.duration_predictor.linear.weight.data *= 0.7
    acoustic.duration_predictor.linear.bias.data += 1.2
    config = transformers.FastSpeech2ConformerHifiGanConfig(
        model_in_dim=MELS,
        upsample_initial_channel=32,
        upsample_rates=[8, 4],
        upsample_kernel_sizes=[16, 8],
    )
    vocoder = transformers.FastSpeech2ConformerHifiGan(config).eval()
    for module in vocoder.modules():  # its own initial weights give near silence
        if isinstance(module, torch.nn.Conv1d | torch.nn.ConvTranspose1d):
            module.reset_parameters()
    return acoustic, vocoder


class Part(torch.nn.Module):
    def __init__(self, owner, function):
        super().__init__()
        self.owner, self.forward = owner, function


class Voice:
    def __init__(self, folder, exporter):
        self.acoustic, self.vocoder = make_networks()
        self.folder, self.exporter = folder, exporter
        stages = [
            self.export("encoder", self.encode, torch.ones(1, 9, dtype=torch.int64), "ids"),
            {"name": "table", "constant": "speakers.npy"},
            operator("style", "Gather", "table", "speaker"),
            operator("text", "Add", "encoder", "style"),
            self.export("rhythm", self.log_durations, torch.ones(1, 9, WIDTH), "text"),
            self.export("pitch", self.pitch, torch.ones(1, 9, WIDTH), "text"),
            self.export("energy", self.energy, torch.ones(1, 9, WIDTH), "text"),
            operator("voiced", "Sum", "text", "energy", "pitch"),
            operator("durations", "linnet.Durations", "rhythm", log=True, offset=1),
            # This model rounds once before the speed is applied, and once after.
            operator("paced", "linnet.Durations", "durations", "length_scale"),
            operator("frames", "linnet.LengthRegulator", "voiced", "paced", axis=1),
            self.export("decoder", self.decode, torch.ones(1, 9, WIDTH), "frames"),
            self.export("vocoder", self.vocoder.forward, torch.ones(1, 9, MELS), "decoder"),
        ]
        table = {"speakers.npy": self.acoustic.speaker_id_embedding.weight.detach().numpy()}
        write_voice(folder, stages, "vocoder", tiny_config(), table)

    def encode(self, x):
        return self.acoustic.encoder(x, torch.ones_like(x).unsqueeze(-2))[0]

    def log_durations(self, x):
        predictor = self.acoustic.duration_predictor
        hidden = torch.nn.Sequential(*predictor.conv_layers)(x.transpose(1, 2))
        return predictor.linear(hidden.transpose(1, 2)).squeeze(-1)

    def pitch(self, x):
        return self.acoustic.pitch_embed(self.acoustic.pitch_predictor(x))

    def energy(self, x):
        return self.acoustic.energy_embed(self.acoustic.energy_predictor(x))

    def decode(self, x):
        return self.acoustic.speech_decoder_postnet(self.acoustic.decoder(x, None)[0])[1]

    def export(self, name, function, example, wire):
        """Writes a model, and gives its stage."""
        part = Part(torch.nn.ModuleList([self.acoustic, self.vocoder]), function).eval()
        options = {"dynamo": False, "opset_version": 17, "dynamic_axes": {"x": {1: "time"}}}
        if self.exporter == "dynamo":
            options = {"dynamo": True, "dynamic_shapes": [{1: torch.export.Dim.DYNAMIC}]}
        path = self.folder / f"{name}.onnx"
        with warnings.catch_warnings(action="ignore"), torch.no_grad():
            torch.onnx.export(part, (example,), path, input_names=["x"], verbose=False, **options)
        return {"name": name, "model": path.name, "inputs": {"x": wire}}

    @torch.no_grad()
    def speak(self, ids, speaker, speed):
        self.acoustic.config.speaking_speed = 1 / speed  # it multiplies the durations
        result = self.acoustic(torch.from_numpy(ids), speaker_ids=torch.tensor([speaker]))
        return self.vocoder(result.spectrogram).numpy()
