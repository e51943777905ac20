# Cross-compiles for LINNET_ARM: arm64 or armv7. `./dev build` unpacks the libraries in LINNET_ARM_ROOT.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES LINNET_ARM LINNET_ARM_ROOT)

# Each is emulated as a core with nothing newer than the build assumes, so that a stray later
# instruction fails the test.
if(LINNET_ARM STREQUAL "armv7")
  set(CMAKE_SYSTEM_PROCESSOR armv7l)
  set(triple arm-linux-gnueabihf)
  set(emulator qemu-arm -cpu cortex-a7)  # a Raspberry Pi 2's
else()
  set(CMAKE_SYSTEM_PROCESSOR aarch64)
  set(triple aarch64-linux-gnu)
  set(emulator qemu-aarch64 -cpu cortex-a72)  # a Raspberry Pi 4's
endif()
set(CMAKE_C_COMPILER ${triple}-gcc)
set(CMAKE_CXX_COMPILER ${triple}-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR ${emulator} -L /usr/${triple})

set(CMAKE_FIND_ROOT_PATH ${LINNET_ARM_ROOT})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
