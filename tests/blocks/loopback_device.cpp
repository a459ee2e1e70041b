// A SoapySDR device that receives what it sends, for running the real gr-soapy blocks.
#include <SoapySDR/Device.hpp>
#include <SoapySDR/Registry.hpp>
#include <algorithm>
#include <chrono>
#include <complex>
#include <condition_variable>
#include <deque>
#include <mutex>

using Sample = std::complex<float>;
static std::deque<Sample> cable;
static std::mutex lock;
static std::condition_variable moved;

struct Loopback : SoapySDR::Device {
    size_t getNumChannels(int) const override { return 1; }
    SoapySDR::RangeList getSampleRateRange(int, size_t) const override { return {{1, 1e9}}; }
    SoapySDR::Range getGainRange(int, size_t) const override { return {0, 99}; }
    SoapySDR::Stream *setupStream(int, const std::string &, const std::vector<size_t> &,
                                  const SoapySDR::Kwargs &) override {
        return reinterpret_cast<SoapySDR::Stream *>(this);
    }
    int writeStream(SoapySDR::Stream *, const void *const *buffers, size_t count, int &, long long,
                    long timeout) override {
        std::unique_lock<std::mutex> held(lock);
        if (!moved.wait_for(held, std::chrono::microseconds(timeout), [] { return cable.size() < 65536; }))
            return SOAPY_SDR_TIMEOUT;
        auto samples = static_cast<const Sample *>(buffers[0]);
        cable.insert(cable.end(), samples, samples + count);
        moved.notify_all();
        return count;
    }
    int readStream(SoapySDR::Stream *, void *const *buffers, size_t count, int &, long long &,
                   long timeout) override {
        std::unique_lock<std::mutex> held(lock);
        if (!moved.wait_for(held, std::chrono::microseconds(timeout), [] { return !cable.empty(); }))
            return SOAPY_SDR_TIMEOUT;
        count = std::min(count, cable.size());
        std::copy_n(cable.begin(), count, static_cast<Sample *>(buffers[0]));
        cable.erase(cable.begin(), cable.begin() + count);
        moved.notify_all();
        return count;
    }
};

static SoapySDR::Registry entry(
    "loopback", [](const SoapySDR::Kwargs &) { return SoapySDR::KwargsList(1); },
    [](const SoapySDR::Kwargs &) -> SoapySDR::Device * { return new Loopback; }, SOAPY_SDR_ABI_VERSION);
