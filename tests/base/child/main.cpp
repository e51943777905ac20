// The other end of ChildProcess's tests. It says its argument, and then each line again, until one
// is "quit".
#include <array>
#include <cstdio>
#include <string_view>

int main(int count, char** arguments) {
  if (count != 2) return 2;
  std::printf("%s\n", arguments[1]);
  std::fflush(stdout);
  for (std::array<char, 256> line{}; std::fgets(line.data(), line.size(), stdin) != nullptr;) {
    if (std::string_view(line.data()) == "quit\n") return 7;
    std::fputs(line.data(), stdout);
    std::fflush(stdout);
  }
  return 0;
}
