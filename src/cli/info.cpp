// What Farside finds on this host. It opens no port and needs no job.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/settings.hpp"
#include "cli/commands.hpp"
#include "cli/host_mpi.hpp"
#include "engine/support.hpp"
#include "transport/hostile/wire.hpp"
#include "transport/shm/endpoint.hpp"
#include "transport/tcp/wire.hpp"

namespace farside::cli {
namespace {

std::string describe_mpi(const std::string& library) try {
    const auto [host, abi] = load_host_mpi(library);
    const auto get_version = reinterpret_cast<int (*)(char*, int*)>(dlsym(host, "PMPI_Get_library_version"));
    if (get_version == nullptr) fail(errc::argument, "{} is not an MPI library.", in_quotes(library));
    std::string version(8192, '\0');  // The longest of any ABI.
    int length = 0;
    get_version(version.data(), &length);
    version.resize(version.find_first_of(std::string_view{",\n\0", 3}));
    std::replace(version.begin(), version.end(), '\t', ' ');
    Dl_info file{};
    dladdr(reinterpret_cast<void*>(get_version), &file);
    return text("{} ({} ABI, {})", version, abi,
                std::filesystem::path{file.dli_fname}.lexically_normal().native());
} catch (const error& failure) {
    if (!library.empty()) throw;
    return text("none found: {}", failure.what());
}

std::string describe_transports(const transport_choice& allowed) {
    constexpr const char* left_out = "not used: FARSIDE_TRANSPORTS leaves it out";
    std::string shm = allowed.shm ? "within a host" : left_out;
    try {
        shm::arena::instance();
    } catch (const error& failure) {
        shm = text("not available: {}", failure.what());
    }
    std::string tcp = !allowed.tcp ? left_out : allowed.shm ? "between hosts" : "between all ranks";
    if (const std::string device = active_rdma_device(); !device.empty() && !allowed.is_explicit) {
        tcp =
            text("not used: {} is an active RDMA device, so windows that span hosts are left to the host MPI",
                 device);
    }
    if (allowed.hostile.is_on) {
        return text("  shm      {}\n  hostile  {}, in place of tcp: FARSIDE_HOSTILE={}\n",
                    allowed.shm ? shm : "not used", tcp, allowed.hostile.to_string());
    }
    return text("  shm  {}\n  tcp  {}\n", shm, tcp);
}

std::string describe_rails(const settings& chosen) {
    std::string lines;
    for (const tcp::local_address& each : tcp::choose_rails(tcp::addresses_of_host(), chosen.rails)) {
        const std::string address =
            text("{}/{}", each.ip.to_string(), each.prefix_bits - (each.ip.is_v4() ? 96 : 0));
        const std::string use = each.unused_because != nullptr ? text("not used: {}", each.unused_because)
                                : each.is_loopback             ? "within this host"
                                                               : "to the peers that it reaches";
        lines += text("  {:<16} {:<30} {}\n", each.interface, address, use);
    }
    return lines;
}

std::string describe_guarantees(const hostility& hostile) {
    struct guarantee {
        const char* name;
        support peer_support::*given;
        const char* emulation;
    };
    constexpr std::array<guarantee, 7> all{
        {{"G1 remote completion", &peer_support::remote_completion,
          "a read back, or the target acknowledges"},
         {"G2 coherent atomics", &peer_support::coherent_atomics, "done by the target's CPU"},
         {"G3 unified memory model", &peer_support::unified_memory, "the target's CPU fences"},
         {"G4 strong ordering", &peer_support::strong_ordering, "the last byte goes apart"},
         {"G5 notifications", &peer_support::notification_after_data, "a request behind the data"},
         {"G6 progress", &peer_support::progress, "an agent thread"},
         {"G7 all rails", &peer_support::all_rails, "a flush covers each rail"}}};
    std::string lines;
    for (const capabilities& transport :
         {shm::endpoint::declared, hostile.is_on ? hostile::declared_for(hostile) : tcp::declared}) {
        lines += text("\nGuarantees on {}\n", transport.name);
        for (const auto& [name, given, emulation] : all) {
            lines += text("  {:<25} {}\n", name,
                          support_of(transport, memory_kind::allocated).*given == support::native
                              ? "native"
                              : text("emulated: {}", emulation));
        }
        if (transport.maps_memory) {
            lines += "  On memory that Farside has not allocated, G1 to G6 are emulated.\n";
        }
    }
    return lines;
}

}  // namespace

int info(const std::string& library) {
    check_settings();
    const settings& chosen = settings::get();
    const std::string ports =
        chosen.ports.first == 0 ? "any" : text("{}-{}", chosen.ports.first, chosen.ports.last);
    const std::string report =
        text("Farside {} on {}\nHost MPI: {}\nPorts: {}\nTime-out: {} s\n\nTransports\n{}\nRails\n{}{}",
             FARSIDE_VERSION, host_name(), describe_mpi(library), ports,
             static_cast<double>(chosen.timeout.count()) / 1000, describe_transports(chosen.transports),
             describe_rails(chosen), describe_guarantees(chosen.transports.hostile));
    return std::fputs(report.c_str(), stdout) < 0 ? 1 : 0;  // In one piece, since every rank may be printing.
}

}  // namespace farside::cli
