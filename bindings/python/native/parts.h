// Each adds one file's classes and functions to linnet._native, whose types are in _native.pyi.
#pragma once

#include <nanobind/nanobind.h>

namespace linnet::python {

void add_audio(nanobind::module_& module);
void add_calls(nanobind::module_& module);
void add_graphs(nanobind::module_& module);
void add_language(nanobind::module_& module);
void add_models(nanobind::module_& module);
void add_speech(nanobind::module_& module);
void add_transcription(nanobind::module_& module);
void add_vision(nanobind::module_& module);

}  // namespace linnet::python
