"""Convert a safetensors model to one GGUF file, a tensor at a time."""

import math
import shutil
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as TensorType
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from tqdm import tqdm

from textreact.embedded.architectures import ModelConfig, UnsupportedModelError
from textreact.embedded.vocabulary import Vocabulary, read_json

SOURCE_TYPES = ("BF16", "F16", "F32")
# With under 8 bits, these matrices cost much accuracy and save little time.
EMBEDDINGS = ("token_embd.weight", "output.weight")
METADATA_BYTES = 32 << 20


@dataclass(frozen=True)
class _PlannedTensor:
    source_name: str
    source: LocalTensor
    name: str
    tensor_type: TensorType

    @property
    def byte_count(self) -> int:
        return math.prod(gguf.quant_shape_to_byte_shape(self.source.shape, self.tensor_type))

    def read(self) -> NDArray[np.float32]:
        rows = np.asarray(self.source.mmap_bytes()).reshape(*self.source.shape[:-1], -1)
        return gguf.dequantize(rows, TensorType[self.source.dtype])


def read_model_description(directory: Path) -> tuple[ModelConfig, Vocabulary]:
    """Read the configuration and tokenizer in `directory`, or raise `UnsupportedModelError`."""
    config = ModelConfig(read_json(directory / "config.json"))
    return config, Vocabulary(directory, config.values["vocab_size"])


def require_disk_space(directory: Path, byte_count: int) -> None:
    free_bytes = shutil.disk_usage(directory).free
    if free_bytes < byte_count:
        raise OSError(
            f"The model needs {byte_count / 1e9:.1f} GB in {directory}, "
            f"but only {free_bytes / 1e9:.1f} GB are free"
        )


def convert_model(directory: Path, output_path: Path, quantisation: str) -> None:
    """Write the model in `directory` to `output_path`, which appears only when it is complete.

    The caller must ensure that no other process writes `output_path` at the same time.
    """
    config, vocabulary = read_model_description(directory)
    tensors = _plan_tensors(directory, config, TensorType[quantisation])
    partial_path = output_path.with_suffix(".partial")
    partial_path.unlink(missing_ok=True)
    total_bytes = sum(tensor.byte_count for tensor in tensors)
    require_disk_space(output_path.parent, total_bytes + METADATA_BYTES)
    writer = gguf.GGUFWriter(partial_path, gguf.MODEL_ARCH_NAMES[config.architecture])
    try:
        with closing(writer):
            config.write_hyperparameters(writer)
            vocabulary.write(writer)
            writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
            _write_tensors(writer, config, tensors, f"Converting to {quantisation}, once")
        partial_path.replace(output_path)
    finally:
        partial_path.unlink(missing_ok=True)


def _plan_tensors(
    directory: Path, config: ModelConfig, matrix_type: TensorType
) -> list[_PlannedTensor]:
    names = gguf.get_tensor_name_map(config.architecture, config.values["num_hidden_layers"])
    tensors = []
    index_path = directory / "model.safetensors.index.json"
    shards = read_json(index_path)["weight_map"].values() if index_path.exists() else ()
    for path in sorted(
        {directory / name for name in shards} or directory.glob("model*.safetensors")
    ):
        for source_name, source in _read_tensor_headers(path).items():
            if source_name.endswith(".rotary_emb.inv_freq"):  # llama.cpp computes it.
                continue
            name = names.get_name(source_name, try_suffixes=(".weight", ".bias"))
            if name is None or source.dtype not in SOURCE_TYPES:
                raise UnsupportedModelError(f"tensor {source_name} ({source.dtype}) is unexpected")
            tensor_type = _select_tensor_type(name, source.shape, matrix_type)
            tensors.append(_PlannedTensor(source_name, source, name, tensor_type))
    return tensors


def _read_tensor_headers(path: Path) -> dict[str, LocalTensor]:
    try:
        tensors = SafetensorsLocal(path).tensors
    except (OSError, ValueError) as error:
        raise ValueError(f"Cannot read {path}: {error}") from error
    for name, tensor in tensors.items():
        if tensor.data_range.offset + tensor.data_range.size > path.stat().st_size:
            raise ValueError(f"{path} is truncated: it ends before the end of tensor {name}")
    return tensors


def _select_tensor_type(name: str, shape: tuple[int, ...], matrix_type: TensorType) -> TensorType:
    block_size, _ = gguf.GGML_QUANT_SIZES[matrix_type]
    if len(shape) == 1:
        return TensorType.F32
    if shape[-1] % block_size:
        return TensorType.F16
    return TensorType.Q8_0 if name in EMBEDDINGS and block_size > 1 else matrix_type


def _write_tensors(
    writer: gguf.GGUFWriter, config: ModelConfig, tensors: list[_PlannedTensor], label: str
) -> None:
    rope_factors = config.compute_rope_factors()
    if rope_factors is not None:
        writer.add_tensor_info(
            "rope_freqs.weight", rope_factors.shape, rope_factors.dtype, rope_factors.nbytes
        )
    for tensor in tensors:
        shape, dtype = tensor.source.shape, np.dtype(np.float32)
        writer.add_tensor_info(tensor.name, shape, dtype, tensor.byte_count, tensor.tensor_type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    if rope_factors is not None:
        writer.write_tensor_data(rope_factors)
    total_bytes = sum(tensor.byte_count for tensor in tensors)
    with tqdm(desc=label, total=total_bytes, unit="B", unit_scale=True, mininterval=1) as progress:
        for tensor in tensors:
            values = config.permute_rows(tensor.source_name, tensor.read())
            writer.write_tensor_data(gguf.quantize(values, tensor.tensor_type))
            progress.update(tensor.byte_count)
