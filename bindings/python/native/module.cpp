#include "parts.h"

NB_MODULE(_native, module) {
  namespace python = linnet::python;
  // Daemon threads and forked children leave objects behind, rightly.
  nanobind::set_leak_warnings(false);
  python::add_calls(module);
  python::add_models(module);
  python::add_graphs(module);
  python::add_audio(module);
  python::add_speech(module);
  python::add_language(module);
  python::add_transcription(module);
  python::add_vision(module);
}
