// What Farside finds on this host. It opens no port and needs no job.
#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <cstdio>

#include "base/error.hpp"
#include "base/machine.hpp"
#include "base/settings.hpp"
#include "cli/commands.hpp"
#include "cli/host_mpi.hpp"
#include "engine/support.hpp"
#include "transport/hostile/wire.hpp"
#include "transport/rdma/plug_in.hpp"
#include "transport/rdma/wire_format.hpp"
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

constexpr const char* left_out = "not used: FARSIDE_TRANSPORTS leaves it out";

// What a plug-in makes of this host.
struct plug_in_report {
    plug_in_report(network_kind which, const settings& chosen) : name{name_of(which)} {
        if (!chosen.transports.allows(which)) return;
        try {
            found = rdma::survey_with(name, chosen);
            unused_because = found->devices.empty() ? "not available: it finds no device"
                                                    : "not used: no device is a rail";
        } catch (const error& failure) {
            unused_because = text("not available: {}", failure.what());
        }
    }
    bool has_rails() const { return found && !found->adapters.empty(); }

    std::string describe_devices() const {
        if (!found || found->devices.empty()) return "";
        std::string lines = text("\nDevices of {}\n", name);
        auto rail = found->adapters.begin();
        for (const auto& [device, kind, cause] : found->devices) {
            constexpr std::array distances{"beside all", "beside some", "far from all"};
            lines += text("  {:<16} {:<30} {}\n", device, kind,
                          cause.empty() ? text("a rail, {} of this process's cores",
                                               distances.at((*rail++)->has.distance))
                                        : text("not used: {}", cause));
        }
        return lines;
    }

    std::string_view name;
    std::unique_ptr<rdma::survey> found;
    std::string unused_because = left_out;
};

// Also returns the network that a job of such hosts would try first.
std::pair<std::string, capabilities> describe_transports(const settings& chosen) {
    const transport_choice& allowed = chosen.transports;
    std::string shm = allowed.shm ? "within a host" : allowed.hostile.is_on ? "not used" : left_out;
    try {
        shm::arena::instance();
    } catch (const error& failure) {
        shm = text("not available: {}", failure.what());
    }
    std::string use = allowed.shm ? "between hosts" : "between all ranks";
    if (allowed.hostile.is_on) {
        return {text("  shm      {}\n  hostile  {}, in place of any other network: FARSIDE_HOSTILE={}\n", shm,
                     use, allowed.hostile.to_string()),
                hostile::declared_for(allowed.hostile)};
    }
    std::string lines = text("  shm    {}\n", shm);
    std::string devices;
    std::optional<capabilities> first;
    for (const network_kind kind : {network_kind::verbs, network_kind::ofi}) {
        const plug_in_report report{kind, chosen};
        lines += text("  {:<6} {}\n", report.name, report.has_rails() ? use : report.unused_because);
        devices += report.describe_devices();
        if (!report.has_rails()) continue;
        use = "if none of the above reaches the peers";
        if (!first) first = rdma::declared_for(report.name, report.found->adapters.front()->has.can);
    }
    if (const std::string device = active_rdma_device(); !device.empty() && !allowed.is_explicit) {
        use = text("{}, but not for MPI: {} is an active RDMA device, so the host MPI then serves the window",
                   use, device);
    }
    lines += text("  tcp    {}\n", allowed.allows(network_kind::tcp) ? use : left_out);
    return {lines + devices, first.value_or(tcp::declared)};
}

std::string describe_locked_memory() {
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    if (locked.rlim_cur == RLIM_INFINITY || active_rdma_device().empty()) return "";
    return text("Locked memory: {}.\n", describe_registration_failure(ENOMEM));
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

std::string describe_guarantees(const capabilities& network) {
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
    for (const capabilities& transport : {shm::endpoint::declared, network}) {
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
    const auto [transports, network] = describe_transports(chosen);
    const std::string report = text(
        "Farside {} on {}\nHost MPI: {}\nPorts: {}\nTime-out: {} s\n{}\nTransports\n{}\nRails of tcp\n{}{}",
        FARSIDE_VERSION, host_name(), describe_mpi(library), ports,
        static_cast<double>(chosen.timeout.count()) / 1000, describe_locked_memory(), transports,
        describe_rails(chosen), describe_guarantees(network));
    return std::fputs(report.c_str(), stdout) < 0 ? 1 : 0;  // In one piece, since every rank may be printing.
}

}  // namespace farside::cli
