"""A Vulkan driver that passes everything on to Mesa's software one, until one function fails."""

import json
import subprocess
from pathlib import Path

OUT_OF_DEVICE_MEMORY = -2
DEVICE_LOST = -4

SOURCE = r"""
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef void* Lookup(void* owner, const char* name);
typedef int Call(void*, void*, void*, void*);
static Lookup* device_lookup;
static Call* real_call;
static int (*wait_for_queue)(void* queue);

static void* of_mesa(const char* name) { return dlsym(dlopen(MESA, RTLD_NOW), name); }

static int failing(void* a, void* b, void* c, void* d) {
  static int calls;
  int status = real_call(a, b, c, d);
  if (++calls <= atoi(getenv("GOOD_CALLS"))) return status;
  // The caller frees what it could not submit, so Mesa must be done with it.
  if (strcmp(getenv("FAILING"), "vkQueueSubmit") == 0) wait_for_queue(a);
  return atoi(getenv("FAILURE"));
}

static void* look_up(void* device, const char* name) {
  void* found = device_lookup(device, name);
  if (strcmp(name, getenv("FAILING")) != 0) return found;
  real_call = found;
  wait_for_queue = device_lookup(device, "vkQueueWaitIdle");
  return failing;
}

int vk_icdNegotiateLoaderICDInterfaceVersion(unsigned* version) {
  return ((int (*)(unsigned*))of_mesa(__func__))(version);
}

void* vk_icdGetPhysicalDeviceProcAddr(void* instance, const char* name) {
  return ((Lookup*)of_mesa(__func__))(instance, name);
}

void* vk_icdGetInstanceProcAddr(void* instance, const char* name) {
  void* found = ((Lookup*)of_mesa(__func__))(instance, name);
  if (strcmp(name, "vkGetDeviceProcAddr") != 0) return found;
  device_lookup = found;
  return look_up;
}
"""


def build(folder):
    """Gives the driver's manifest."""
    manifest = json.loads(next(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json")).read_text())
    mesa, library = manifest["ICD"]["library_path"], folder / "failing.so"
    command = ["gcc", "-shared", "-fPIC", f'-DMESA="{mesa}"', "-o", library, "-x", "c", "-"]
    subprocess.run(command, input=SOURCE, text=True, check=True)
    manifest["ICD"]["library_path"] = str(library)
    (folder / "failing.json").write_text(json.dumps(manifest))
    return folder / "failing.json"


def environment(manifest, function, failure, good_calls):
    drivers = {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}
    return drivers | {"FAILING": function, "FAILURE": failure, "GOOD_CALLS": good_calls}
