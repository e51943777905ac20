# shellcheck shell=bash
# Builds and tests the Java and Objective-C bindings, for the machine at hand.

objc_packages=(clang-19 gobjc gnustep-make libgnustep-base-dev)
objc_test_packages=(libblocksruntime-dev)

# Any JDK will do.
need_jdk() {
  command -v javac >/dev/null || need_packages default-jdk-headless
}

# Maven's own work is brief, so the JVM's optimising compiler would only take time from it.
run_maven() {
  MAVEN_OPTS="-XX:TieredStopAtLevel=1 -XX:+UseSerialGC ${MAVEN_OPTS:-}" \
    mvn --batch-mode --quiet --file "$root/bindings/java/pom.xml" "$@"
}

make_jni() {
  configure release LINNET_JAVA=ON
  compile release linnet_jni
}

build_jni() {
  build_library
  need_jdk
  command -v mvn >/dev/null || need_packages maven
  locked "$root/build" make_jni
}

# Makes build/liblinnet_jni.so and build/java/linnet-runtime-VERSION.jar.
build_java() {
  build_jni
  locked "$root/build/java" quietly run_maven package -Dmaven.test.skip ||
    die "Maven could not build the jar"
}

test_java() {
  build_jni
  locked "$root/build/java" quietly run_maven package ${full:+-DexcludedGroups=} ||
    die "the Java tests failed"
}

make_objc() {
  configure release LINNET_OBJC=ON
  compile release linnet_objc
}

# Makes build/libLinnetKit.so.
build_objc() {
  build_library
  need_packages "${objc_packages[@]}"
  locked "$root/build" make_objc
}

make_objc_tests() {
  configure release LINNET_OBJC=ON LINNET_TESTS=ON
  compile release objc_test
}

test_objc() {
  build_library
  need_packages "${objc_packages[@]}" "${objc_test_packages[@]}" "${test_packages[@]}"
  locked "$root/build" make_objc_tests
  LC_ALL=C.UTF-8 timeout 900 "$root/build/objc_test" "$root/build/linnet" "$root/tests/fixtures" ||
    die "the Objective-C tests failed"
}
