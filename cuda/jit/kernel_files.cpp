// A file is named after its kernel's key.  It has a line with the format's version and a checksum, and then the cubin.
// Nothing is synced, since a file that a crash has torn fails that check.
#include "jit/kernel_files.hpp"

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>
#include <mutex>
#include <sstream>

#include "engine.h"

namespace gpuext::jit {
namespace {

namespace fs = std::filesystem;

constexpr char kFolder[] = "gpuext.kernels";
constexpr char kTitle[] = "gpuext kernel, format 1, checksum ";

fs::path path_of(uint64_t key) { return fs::path(kFolder) / std::to_string(key); }

std::string first_line(uint64_t key, const std::string &cubin) {
    return kTitle +
           std::to_string(key ^ engine_hash_bytes(reinterpret_cast<const uint8_t *>(cubin.data()), cubin.size()));
}

void keep_newest(size_t most) {
    std::multimap<fs::file_time_type, fs::path> files;
    for (const fs::directory_entry &file : fs::directory_iterator(kFolder))
        files.emplace(file.last_write_time(), file.path());
    for (; files.size() > most; files.erase(files.begin()))
        fs::remove(files.begin()->second);
}

} // namespace

std::string read_kernel(uint64_t key) {
    std::ifstream file(path_of(key), std::ios::binary);
    if (!file)
        return "";
    std::string line;
    std::ostringstream rest;
    std::getline(file, line);
    rest << file.rdbuf();
    std::string cubin = rest.str();
    if (line != first_line(key, cubin)) {
        std::fprintf(stderr, "file \"%s\" is damaged, and is ignored\n", path_of(key).c_str());
        return "";
    }
    return cubin;
}

std::vector<uint64_t> stored_kernels() {
    std::vector<uint64_t> keys;
    std::error_code ignored;
    for (const fs::directory_entry &file : fs::directory_iterator(kFolder, ignored))
        keys.push_back(std::strtoull(file.path().filename().c_str(), nullptr, 10));
    return keys;
}

void note_kernel_use(uint64_t key) {
    std::error_code ignored;
    fs::last_write_time(path_of(key), fs::file_time_type::clock::now(), ignored);
}

void write_kernel(uint64_t key, const std::string &cubin, size_t most) {
    static std::mutex lock;
    const std::lock_guard<std::mutex> held(lock);
    const fs::path draft = fs::path(kFolder) / "draft";
    try {
        fs::create_directory(kFolder);
        std::ofstream file(draft, std::ios::binary);
        file.exceptions(std::ios::failbit | std::ios::badbit);
        file << first_line(key, cubin) << '\n' << cubin;
        file.close();
        fs::rename(draft, path_of(key));
        keep_newest(most);
    } catch (const std::exception &error) {
        std::fprintf(stderr, "could not write file \"%s\": %s\n", path_of(key).c_str(), error.what());
    }
}

void remove_kernel(uint64_t key) {
    std::error_code ignored;
    fs::remove(path_of(key), ignored);
}

} // namespace gpuext::jit
