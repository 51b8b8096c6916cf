// Prints what libLLVM and its headers know about targets, one tab-separated record a line.
// Its fields are a table, a kind, a name, and a set of values to which later lines may add.

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Analysis/TargetTransformInfo.h>
#include <llvm/CodeGen/TargetSubtargetInfo.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>
#include <llvm/LTO/LTO.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/ARMTargetParser.h>
#include <llvm/TargetParser/TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

#if LLVM_VERSION_MAJOR == 18
#include <llvm/Support/RISCVISAInfo.h>
#endif

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace llvm;
using Words = std::vector<std::string>;

namespace {

#if LLVM_VERSION_MAJOR > 18
struct RISCVSupportedExtension {
  const char *name;
  struct {
    unsigned major, minor;
  } version;
};
struct ImpliedExtsEntry {
  StringLiteral name;
  const char *implied;
};
struct RISCVProfile {
  const char *name, *isa;
};
#define GET_SUPPORTED_EXTENSIONS
#define GET_IMPLIED_EXTENSIONS
#define GET_SUPPORTED_PROFILES
#include <llvm/TargetParser/RISCVTargetParserDef.inc>
#endif

class BackEnd {
public:
  BackEnd(StringRef label, StringRef name) : label(label), triple(name) {
    std::string problem;
    target = TargetRegistry::lookupTarget(key(), problem);
    if (!target)
      report_fatal_error(Twine(problem), false);
    info.reset(target->createMCSubtargetInfo(key(), "", ""));
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures())
      say("feature", feature.Key, names(feature.Implies));
    for (const SubtargetSubTypeKV &cpu : processors()) {
      say("processor", cpu.Key, names(cpu.Implies));
      say("tuning", cpu.Key, names(cpu.TuneImplies));
    }
  }

  void say(StringRef kind, StringRef name, const Words &values = {}) const {
    outs() << label << '\t' << kind << '\t' << name;
    for (const std::string &value : values)
      outs() << '\t' << value;
    outs() << '\n';
    outs().flush();
  }

  ArrayRef<SubtargetFeatureKV> features() const { return info->getAllProcessorFeatures(); }

  ArrayRef<SubtargetSubTypeKV> processors() const { return info->getAllProcessorDescriptions(); }

  // The inliner's exceptions are in no header, so each feature is tried. `settings` are processors
  // with a feature prefix; a later one serves where an earlier one cannot isolate the feature.
  void sayInliningExceptions(ArrayRef<std::pair<StringRef, StringRef>> settings) const {
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures())
      for (auto [cpu, prefix] : settings) {
        // Back ends end the process over features that they dislike.
        if (fork() == 0)
          _exit(tryInlining(feature, cpu, prefix) ? 0 : 1);
        int status = 0;
        wait(&status);
        if (status == 0)
          break;
      }
  }

  Words names(const FeatureBitArray &bits) const {
    Words found;
    for (const SubtargetFeatureKV &feature : info->getAllProcessorFeatures())
      if (bits.getAsBitset().test(feature.Value))
        found.push_back(feature.Key);
    return found;
  }

  const StringRef label;
  const Triple triple;

private:
#if LLVM_VERSION_MAJOR >= 22
  const Triple &key() const { return triple; }
#else
  const std::string &key() const { return triple.str(); }
#endif

  bool tryInlining(const SubtargetFeatureKV &feature, StringRef cpu, StringRef prefix) const {
    std::unique_ptr<TargetMachine> machine(
        target->createTargetMachine(key(), "", "", TargetOptions(), std::nullopt));
    LLVMContext context;
    Module module("probe", context);
    module.setDataLayout(machine->createDataLayout());
    auto define = [&](const Twine &features) {
      FunctionType *type = FunctionType::get(Type::getVoidTy(context), false);
      Function *function = Function::Create(type, GlobalValue::ExternalLinkage, "", module);
      ReturnInst::Create(context, BasicBlock::Create(context, "", function));
      function->addFnAttr("target-cpu", cpu);
      function->addFnAttr("target-features", features.str());
      return function;
    };
    Function *with = define(prefix + "+" + feature.Key);
    Function *without = define(prefix + "+" + feature.Key + ",-" + feature.Key);
    auto has = [&](Function *function) {
      return machine->getSubtargetImpl(*function)->hasFeature(feature.Value);
    };
    if (!has(with) || has(without))
      return false;
    auto inlines = [&](Function *caller, Function *callee) {
      return machine->getTargetTransformInfo(*callee).areInlineCompatible(caller, callee);
    };
    if (inlines(without, with))
      say("inlining", inlines(with, without) ? "ignores" : "inverts", {feature.Key});
    else if (triple.isARM() && !inlines(with, without))
      say("inlining", "matches", {feature.Key});
    return true;
  }

  const Target *target;
  std::unique_ptr<MCSubtargetInfo> info;
};

#if LLVM_VERSION_MAJOR == 18
// This release keeps its list of extensions out of the headers, so the parser is asked.
void riscv() {
  BackEnd back("riscv", "riscv64-unknown-linux-gnu");
  Words flags{"i"};
  for (const SubtargetFeatureKV &feature : back.features())
    flags.push_back(feature.Key);
  for (StringRef flag : flags) {
    if (!RISCVISAInfo::isSupportedExtensionFeature(flag))
      continue;
    StringRef name = flag;
    if (name.consume_front("experimental-"))
      back.say("experimental", "all", {name.str()});
    const unsigned mostVersion = 12;
    for (unsigned major = 0; major <= mostVersion; ++major)
      for (unsigned minor = 0; minor <= mostVersion; ++minor)
        if (RISCVISAInfo::isSupportedExtension(name, major, minor))
          back.say("version", name, {utostr(major) + "p" + utostr(minor)});
    Words implied;
    if (auto isa = RISCVISAInfo::parseFeatures(32, {"+" + flag.str()})) {
      for (const auto &[other, version] : (*isa)->getExtensions())
        if (other != name && other != "i" && !(name == "zce" && other == "zcf"))
          implied.push_back(other);
    } else {
      // It cannot stand alone, so the back end's implications serve.
      consumeError(isa.takeError());
      for (const SubtargetFeatureKV &feature : back.features())
        if (feature.Key == flag)
          implied = back.names(feature.Implies);
    }
    back.say("extension", name, implied);
  }
}
#else
void riscv() {
  BackEnd back("riscv", "riscv64-unknown-linux-gnu");
  auto extensions = [&](ArrayRef<RISCVSupportedExtension> listed) {
    for (const RISCVSupportedExtension &each : listed) {
      back.say("extension", each.name);
      back.say("version", each.name,
               {utostr(each.version.major) + "p" + utostr(each.version.minor)});
    }
  };
  extensions(SupportedExtensions);
  extensions(SupportedExperimentalExtensions);
  for (const RISCVSupportedExtension &each : SupportedExperimentalExtensions)
    back.say("experimental", "all", {each.name});
  for (const ImpliedExtsEntry &each : ImpliedExts)
    back.say("extension", each.name, {each.implied});
  for (const RISCVProfile &each : SupportedProfiles)
    back.say("profile", each.name, {each.isa});
  for (const RISCVProfile &each : SupportedExperimentalProfiles)
    back.say("profile", each.name, {each.isa});
}
#endif

void x86() {
  BackEnd back("x86", "x86_64-unknown-linux-gnu");
#define X86_FEATURE(ENUM, NAME) back.say("selectable", "all", {NAME});
#define X86_MICROARCH_LEVEL(...)
#include <llvm/TargetParser/X86TargetParser.def>
  for (const SubtargetSubTypeKV &cpu : back.processors()) {
    X86::CPUKind kind = X86::parseArchX86(cpu.Key);
    if (kind == X86::CK_None)
      continue;
    SmallVector<StringRef> features;
    X86::getFeaturesForCPU(cpu.Key, features);
    back.say("granted", cpu.Key, Words(features.begin(), features.end()));
    // Names are one processor if neither the front end nor the back end can tell them apart.
    const SubtargetSubTypeKV *first = find_if(back.processors(), [&](const auto &other) {
      return X86::parseArchX86(other.Key) == kind && other.SchedModel == cpu.SchedModel &&
             other.Implies.getAsBitset() == cpu.Implies.getAsBitset() &&
             other.TuneImplies.getAsBitset() == cpu.TuneImplies.getAsBitset();
    });
    back.say("alias", cpu.Key, {first->Key});
  }
  back.sayInliningExceptions({{"x86-64", ""}});
}

#if LLVM_VERSION_MAJOR == 18
std::string featureOf(const AArch64::ExtensionInfo &extension) {
  return extension.Feature.substr(1).str();
}

Words modifiersOf(const AArch64::ExtensionInfo &extension) { return {extension.Name.str()}; }
#else
std::string featureOf(const AArch64::ExtensionInfo &extension) {
  return extension.PosTargetFeature.substr(1).str();
}

Words modifiersOf(const AArch64::ExtensionInfo &extension) {
  if (extension.UserVisibleName.empty())
    return {};
  return {extension.UserVisibleName.str(), extension.Alias.value_or("").str()};
}
#endif

void aarch64() {
  BackEnd back("aarch64", "aarch64-unknown-linux-gnu");
  for (const AArch64::ExtensionInfo &extension : AArch64::Extensions)
    for (const std::string &modifier : modifiersOf(extension))
      if (!modifier.empty() && !featureOf(extension).empty()) {
        back.say("selectable", "all", {featureOf(extension)});
        back.say("modifier", modifier, {featureOf(extension)});
      }
  auto featuresOf = [](const AArch64::ArchInfo &arch, const AArch64::ExtensionBitset &extensions) {
    Words found{arch.ArchFeature.drop_front().str()};
    for (const AArch64::ExtensionInfo &extension : AArch64::Extensions)
      if (extensions.test(extension.ID) && !featureOf(extension).empty())
        found.push_back(featureOf(extension));
    return found;
  };
  for (const AArch64::ArchInfo *arch : AArch64::ArchInfos)
    back.say("architecture", arch->Name, featuresOf(*arch, arch->DefaultExts));
  for (const AArch64::CpuInfo &cpu : AArch64::CpuInfos) {
    back.say("granted", cpu.Name, featuresOf(cpu.Arch, cpu.getImpliedExtensions()));
    back.say("granted", cpu.Name, featuresOf(cpu.Arch, cpu.Arch.DefaultExts));
  }
  for (auto [alias, name] : AArch64::CpuAliases)
    back.say("alias", alias, {name.str()});
  back.sayInliningExceptions({{"generic", ""}});
}

Words enabledBy(const std::vector<StringRef> &flags) {
  Words enabled;
  for (StringRef flag : flags)
    if (flag.consume_front("+"))
      enabled.push_back(flag.str());
  return enabled;
}

void arm() {
  BackEnd back("arm", "arm-unknown-none-eabi");
  auto featuresOf = [](ARM::FPUKind fpu, uint64_t extensions) {
    std::vector<StringRef> flags;
    ARM::getFPUFeatures(fpu, flags);
    ARM::getExtensionFeatures(extensions, flags);
    return enabledBy(flags);
  };
  for (const ARM::FPUName &fpu : ARM::FPUNames)
    if (fpu.ID != ARM::FK_INVALID)
      back.say("fpu", fpu.Name, featuresOf(fpu.ID, ARM::AEK_NONE));
  for (const auto &arch : ARM::ARMArchNames) {
    if (arch.ID == ARM::ArchKind::INVALID)
      continue;
    back.say("architecture", arch.Name, featuresOf(ARM::FK_NONE, arch.ArchBaseExtensions));
    back.say("default-fpu", arch.Name, {ARM::getFPUName(arch.DefaultFPU).str()});
  }
  for (const auto &cpu : ARM::CPUNames) {
    if (cpu.ArchID == ARM::ArchKind::INVALID)
      continue;
    StringRef arch = ARM::getArchName(cpu.ArchID);
    ARM::FPUKind fpu = ARM::getDefaultFPU(cpu.Name, cpu.ArchID);
    back.say("architecture-of", cpu.Name, {arch.str()});
    back.say("default-fpu", cpu.Name, {ARM::getFPUName(fpu).str()});
    back.say("granted", cpu.Name, featuresOf(fpu, ARM::getDefaultExtensions(cpu.Name, cpu.ArchID)));
    if (cpu.Default)
      back.say("default-processor", arch, {cpu.Name.str()});
  }
  back.sayInliningExceptions({{"generic", ""}, {"generic", "+thumb-mode,"}});
}

void amdgcn() {
  BackEnd back("amdgcn", "amdgcn-amd-amdhsa");
  SmallVector<StringRef> cpus;
  AMDGPU::fillValidArchListAMDGCN(cpus);
  for (StringRef cpu : cpus) {
    StringMap<bool> features;
    AMDGPU::fillAMDGPUFeatureMap(cpu, back.triple, features);
    Words granted;
    for (StringRef feature : features.keys()) {
      back.say("selectable", "all", {feature.str()});
      granted.push_back(feature.str());
    }
    back.say("granted", cpu, granted);
    AMDGPU::GPUKind kind = AMDGPU::parseArchAMDGCN(cpu);
    StringRef canonical = AMDGPU::getArchNameAMDGCN(kind);
    back.say("alias", cpu, {canonical.str()});
    Words settings;
    if (AMDGPU::getArchAttrAMDGCN(kind) & AMDGPU::FEATURE_XNACK)
      settings.push_back("xnack");
    if (AMDGPU::getArchAttrAMDGCN(kind) & AMDGPU::FEATURE_SRAMECC)
      settings.push_back("sramecc");
    back.say("gpu-settings", canonical, settings);
    back.say("gpu-number", canonical);
  }
  back.sayInliningExceptions(
      {{"gfx700", "+wavefrontsize64,"}, {"gfx900", "+wavefrontsize64,"}, {"gfx1030", ""}});
}

void r600() {
  BackEnd back("r600", "r600--");
  SmallVector<StringRef> cpus;
  AMDGPU::fillValidArchListR600(cpus);
  for (StringRef cpu : cpus)
    back.say("gpu-number", AMDGPU::getArchNameR600(AMDGPU::parseArchR600(cpu)));
}

void libcalls(StringRef label, [[maybe_unused]] StringRef triple) {
#if LLVM_VERSION_MAJOR == 18
  auto names = lto::LTO::getRuntimeLibcallSymbols();
#else
  auto names = lto::LTO::getRuntimeLibcallSymbols(Triple(triple));
#endif
  // A name that begins with a control character matches no symbol.
  for (const char *name : names)
    if (name && isPrint(*name))
      outs() << "calls\truntime\t" << label << '\t' << name << '\n';
}

void libraryFunctions() {
  TargetLibraryInfoImpl all{Triple("x86_64-unknown-linux-gnu")};
  for (unsigned number = 0; number < NumLibFuncs; ++number) {
    all.setAvailable(LibFunc(number));
    StringRef name = TargetLibraryInfo(all).getName(LibFunc(number));
    if (!name.empty())
      outs() << "calls\tlibrary\tall\t" << name << '\n';
  }
}

} // namespace

int main() {
  rlimit noCoreFiles{0, 0};
  setrlimit(RLIMIT_CORE, &noCoreFiles);
  InitializeAllTargetInfos();
  InitializeAllTargets();
  InitializeAllTargetMCs();
  riscv();
  x86();
  aarch64();
  arm();
  amdgcn();
  r600();
  libraryFunctions();
  libcalls("aarch64", "aarch64-unknown-linux-gnu");
  libcalls("amdgcn", "amdgcn-amd-amdhsa");
  libcalls("arm", "armv7-unknown-linux-gnueabihf");
  libcalls("i386", "i686-unknown-linux-gnu");
  libcalls("r600", "r600--");
  libcalls("riscv32", "riscv32-unknown-linux-gnu");
  libcalls("riscv64", "riscv64-unknown-linux-gnu");
  libcalls("x86_64", "x86_64-unknown-linux-gnu");
  // A back end that adds no calls of its own stands for all the rest.
  libcalls("other", "loongarch64-unknown-linux-gnu");
}
