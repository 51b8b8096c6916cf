// What libLLVM has to do, at the least, to tell what bitcode files need: it parses no function
// body, and only the metadata that the module flags lead to.
//
// Prints, with tabs:  module ABI ISA…  and below it, for each attribute set,  group FEATURES NAME…

#include "llvm/ADT/DenseMap.h"
#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Module.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/raw_ostream.h"

namespace {

void printStrings(const llvm::Metadata *flag) {
  if (const auto *text = llvm::dyn_cast_if_present<llvm::MDString>(flag))
    llvm::outs() << '\t' << text->getString();
  else if (const auto *list = llvm::dyn_cast_if_present<llvm::MDNode>(flag))
    for (const llvm::Metadata *item : list->operands())
      printStrings(item);
}

void printGroups(const llvm::Module &module) {
  llvm::DenseMap<llvm::AttributeSet, std::string> members;
  for (const llvm::Function &function : module.functions()) {
    if (function.isDeclaration())
      continue;
    std::string &line = members[function.getAttributes().getFnAttrs()];
    line += '\t';
    line += function.getName();
  }
  for (const auto &group : members) {
    llvm::Attribute features = group.first.getAttribute("target-features");
    llvm::outs() << "group\t" << features.getValueAsString() << group.second << '\n';
  }
}

} // namespace

int main(int count, char **paths) {
  for (int at = 1; at < count; at++) {
    llvm::ExitOnError orExit(std::string(paths[at]) + ": ");
    std::unique_ptr<llvm::MemoryBuffer> file = orExit(llvm::errorOrToExpected(
        llvm::MemoryBuffer::getFile(paths[at], /*IsText=*/false, /*RequiresNullTerminator=*/false)));
    llvm::LLVMContext context;
    // Only an importing reader follows the metadata index instead of loading every node.
    std::unique_ptr<llvm::Module> module = orExit(llvm::getLazyBitcodeModule(
        *file, context, /*ShouldLazyLoadMetadata=*/true, /*IsImporting=*/true));
    orExit(module->materializeMetadata());

    llvm::outs() << "module";
    printStrings(module->getModuleFlag("target-abi"));
    printStrings(module->getModuleFlag("riscv-isa"));
    llvm::outs() << '\n';
    printGroups(*module);

    // The peer is not charged for tearing down what the exit frees anyway.
    if (at + 1 == count) {
      llvm::outs().flush();
      _Exit(EXIT_SUCCESS);
    }
  }
}
