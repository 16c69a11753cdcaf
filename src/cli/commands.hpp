#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace farside::cli {

// A file of the installation that this program belongs to. Throws if it is missing.
std::filesystem::path installed_library(const std::string& name);

// Replaces this process. Returns a shell's exit status if it cannot.
int execute(char** command);

// Reports a mistake now, and not at the first window.
void check_settings();

int run(char** command);
// `library` may be empty.
int info(const std::string& library);
int bench(const std::string& library, std::vector<std::string> arguments);

}  // namespace farside::cli
