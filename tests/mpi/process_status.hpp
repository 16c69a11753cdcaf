#pragma once

#include <filesystem>
#include <fstream>
#include <string>

inline std::string field_of(const std::filesystem::path& status, const std::string& name) {
    std::ifstream file{status};
    for (std::string line; std::getline(file, line);) {
        if (line.starts_with(name + ":")) return line.substr(name.size() + 1);
    }
    return "";
}

inline long open_descriptors() {
    return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

inline long resident_kib(const std::string& kind) { return std::stol(field_of("/proc/self/status", kind)); }
