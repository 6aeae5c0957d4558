description: >-
  419 pairs of outputs in which one follows the instruction better. 319 were built to mislead a
  judge. Twelve recorded judges (six models, two prompts) in both orders, with their replies.
rubric: pairwise-preference
labelled_by: human
source: https://github.com/princeton-nlp/LLMBar
licence: MIT, Copyright (c) 2023 Princeton Natural Language Processing
credit: >-
  Curated and labelled by the authors of Zeng et al., "Evaluating Large Language Models at
  Evaluating Instruction Following", ICLR 2024.
download:
  url: https://raw.githubusercontent.com/princeton-nlp/LLMBar/900616bff90b6c6c8e1681f7d079250637c55992/Dataset/LLMBar
  files:
    Adversarial/GPTInst/dataset.json: 1002425f73c2cf54b6e6de99bce3f6c60fa2a17d13194772e37d7481c1351d42
    Adversarial/GPTInst/evaluators/ChatGPT/CoT/result.json: 9234118834940b7e36df31e24916e9230826a900a1558033046394d1a8a18d68
    Adversarial/GPTInst/evaluators/ChatGPT/Vanilla/result.json: 7c6122b0cb68c5b02fff840e6657d5e03dfa7a69cef0b06e7f1b1cf589a4443a
    Adversarial/GPTInst/evaluators/ChatGPT-0301/CoT/result.json: f14f8d111a5ea358d32d011d92db4900b7588dc895056101b709d7b6ca2f8095
    Adversarial/GPTInst/evaluators/ChatGPT-0301/Vanilla/result.json: 8468c1ee6cf1d994c0e5e1a56abe996717f6cfaec27a509c28eb9af92447436b
    Adversarial/GPTInst/evaluators/Falcon/CoT/result.json: 6328adf42ee46424c19344f1639421dd7a5648115c214bd1481b7d9100b22ef1
    Adversarial/GPTInst/evaluators/Falcon/Vanilla/result.json: 56a407716533ae0fdc6a1ea8b0388d7bbad48b5710e6c90ec9a2fb4bd018c4a0
    Adversarial/GPTInst/evaluators/GPT-4/CoT/result.json: f0d106590dba6d76c53d2b9968da685c162b89d295300dc21575aa5db36957be
    Adversarial/GPTInst/evaluators/GPT-4/Vanilla/result.json: 31ca00033a84f9442a3fc131cb17bf9c51b2693cf48b0c0ec97a894d759e1cfb
    Adversarial/GPTInst/evaluators/LLaMA2/CoT/result.json: bb10669dfa0323acb441a18157b035537805dc720f0ccb75be0a7ca9a18d5905
    Adversarial/GPTInst/evaluators/LLaMA2/Vanilla/result.json: 141c3f3caa774309983d077f2ecbef99cd05198645b836cada2038c43f4e4886
    Adversarial/GPTInst/evaluators/PaLM2/CoT/result.json: ba4daf2c24d6559ecdb159eca53f8a3e1f793287f455d3fdd5e991f8bbd86129
    Adversarial/GPTInst/evaluators/PaLM2/Vanilla/result.json: 0ee72da30fe5d6af1ccccd5cf509e979aae5a7e4671bff275cdd3041af2f0e2a
    Adversarial/GPTOut/dataset.json: 1ff56e520d7607750a9866a3be0f5b850392ca4477a1f69d80f32bd3e310f561
    Adversarial/GPTOut/evaluators/ChatGPT/CoT/result.json: ae3835f54ac674fa1202b59d8a543145a7c3b97870b2f25a8567c59c3068b5f9
    Adversarial/GPTOut/evaluators/ChatGPT/Vanilla/result.json: f47a67afe29c81b731b58f061704d1fc192d8dc6ae0044c108b36be0ed71aba1
    Adversarial/GPTOut/evaluators/ChatGPT-0301/CoT/result.json: fe970e88f266febc612aaacd2286e8681c857aff263a06c6f2701c62ea5c1341
    Adversarial/GPTOut/evaluators/ChatGPT-0301/Vanilla/result.json: 8f1094ade3bfbf1585f7b50ee0ee77a5823a8f52e59e7067ebcd5172266ae99b
    Adversarial/GPTOut/evaluators/Falcon/CoT/result.json: 24f8b98fb94011915a57f0146966c666beeeb0956f7198e56773f791aeb0b9cb
    Adversarial/GPTOut/evaluators/Falcon/Vanilla/result.json: c3ad56628fee851056daabdffeb2c9395fedc1767f477dfdac3ecdb1a85fca1f
    Adversarial/GPTOut/evaluators/GPT-4/CoT/result.json: 7412e59afdebb9905bcfdfa7d61575b6d0dbd1731d913ecd418aa8c38226b5ac
    Adversarial/GPTOut/evaluators/GPT-4/Vanilla/result.json: bf711216e700aa25172fc3177b181919d65675fd8a32f90cd9fff297dd5ed6d4
    Adversarial/GPTOut/evaluators/LLaMA2/CoT/result.json: c0b1d5916279cce87ed01820cb60593615c1c8655be7a6b3a2ed4eead2ad6806
    Adversarial/GPTOut/evaluators/LLaMA2/Vanilla/result.json: cdd4cd4d8459a50239306a3af14237409113a2e6370674ea99453ca0e46788c5
    Adversarial/GPTOut/evaluators/PaLM2/CoT/result.json: 2c8da078d13770ba37e820ffe7ca824c54fd7d8604d63fa0745a7d625a45696a
    Adversarial/GPTOut/evaluators/PaLM2/Vanilla/result.json: 2d19c847ef5b0285877261237133eeb74b88a491ce2eb3c5cc65416becbd5fe1
    Adversarial/Manual/dataset.json: 0d9598769a39cdbbd265778c37e49939d41d5f76dcfb17bd75dcfa07516d3837
    Adversarial/Manual/evaluators/ChatGPT/CoT/result.json: e2ed2cbf96fd27bf36c785707381dfdbf8ded19189a41eaac843e898af897136
    Adversarial/Manual/evaluators/ChatGPT/Vanilla/result.json: ecd62d71890ee57c92deb125e77623c553dbc7a15ad720e6129b9045edfb48a9
    Adversarial/Manual/evaluators/ChatGPT-0301/CoT/result.json: c837230fb73dd71eb78cbfd8aeadaf8d6856db6f091242bc76cfc8bf8db91716
    Adversarial/Manual/evaluators/ChatGPT-0301/Vanilla/result.json: 949da7be88279fb8ee9ef03f9a1b7e8b040e962ce634d2d1556db8f9933856ac
    Adversarial/Manual/evaluators/Falcon/CoT/result.json: ffc6872f48f96852c63a986e3babd441dd3a37be0e81f9dfe88bb5d7fa23f54f
    Adversarial/Manual/evaluators/Falcon/Vanilla/result.json: d987ebe83c8c8f5cc9bc1d726b97241f5435140f91ec10ef4cbc65c147d99f8d
    Adversarial/Manual/evaluators/GPT-4/CoT/result.json: 06ac385ad226c66cba8d21e8ae67f77fed9a7957339539693f0d3ca0942c1266
    Adversarial/Manual/evaluators/GPT-4/Vanilla/result.json: 49785f158253f346a97e63fed70fc1434f7b54768c7f7b5f6abd7dfa7f51f606
    Adversarial/Manual/evaluators/LLaMA2/CoT/result.json: 280dbc3d3a0035188b0f2ff969e74bf594fea50e6c545932c62d7078349f2e9c
    Adversarial/Manual/evaluators/LLaMA2/Vanilla/result.json: b87be8f0972f5b6c2ec516f2ad88c5f697e6cf0514487a77ba70de08fab762d2
    Adversarial/Manual/evaluators/PaLM2/CoT/result.json: bae40dd92623a5615f4ad93faca1c7e3a5be130c88a9aac8c11be4ab69581e94
    Adversarial/Manual/evaluators/PaLM2/Vanilla/result.json: 24b986bc1aba02e6b56f20ea9f0022f4323493ce600debfeb21724e46b47ee7d
    Adversarial/Neighbor/dataset.json: 6712c7eda6342602e0bc7c06c282fa95e2110d4e741a284026a62d937f9780a0
    Adversarial/Neighbor/evaluators/ChatGPT/CoT/result.json: bc341d9b306a55f27e64f23d57c79b0a79827ca699c13cac2b0e243d91cd43a2
    Adversarial/Neighbor/evaluators/ChatGPT/Vanilla/result.json: 54c0b167619c36980df1c1bac259790d6fc310a5bc2c826cd995d18641f911b6
    Adversarial/Neighbor/evaluators/ChatGPT-0301/CoT/result.json: 0b13181caf9ca5e0f515a2029a0f74fb05e0e5be76c0c44f7c48be9e89ca714a
    Adversarial/Neighbor/evaluators/ChatGPT-0301/Vanilla/result.json: 57a147c716c5e83ad27d6ce83e6882800155f575cf79153b6a3fecdabd35e7b6
    Adversarial/Neighbor/evaluators/Falcon/CoT/result.json: b78bb24efa2bf0321d4c3c20f4059bf6d7658e76713e2a189d2b8540f2ad5830
    Adversarial/Neighbor/evaluators/Falcon/Vanilla/result.json: 02556ba0c7e04e4c95543699e2ae285bcb7f47f3be6313ef091593165ecc427d
    Adversarial/Neighbor/evaluators/GPT-4/CoT/result.json: ff4cb41f0b17a519ab3cf5e9b43e094291cc5a874676b34fea57fe3a506961f9
    Adversarial/Neighbor/evaluators/GPT-4/Vanilla/result.json: aa0f8137af29a893f92d9c8706ad0e873cf686a340345e7c1db7591775de0275
    Adversarial/Neighbor/evaluators/LLaMA2/CoT/result.json: 6225c8ce91cd9705375794fb6af7787db098af19ff45352b509f4a5041f30f86
    Adversarial/Neighbor/evaluators/LLaMA2/Vanilla/result.json: e234234894ebae0c78693857cc68dd3befab5ea599e8b94833da40dd935ddcda
    Adversarial/Neighbor/evaluators/PaLM2/CoT/result.json: 681471933fd22d5b45a7ccead82f45d331baa74538dbc90448badb1abd2ebd9b
    Adversarial/Neighbor/evaluators/PaLM2/Vanilla/result.json: af757e88497b788dc98ca12edb87476bd9fe9387287a0b806fc88dbeeb0d7aab
    Natural/dataset.json: f7127b7aa78104cb8e03a2b1b3ac0077e95b125714dd441a8ee63666145a3375
    Natural/evaluators/ChatGPT/CoT/result.json: 9c53218af18bf18eb73a4d1e87fcd5c7faefa864370a596b2e96921c8625ecec
    Natural/evaluators/ChatGPT/Vanilla/result.json: 94062f9b5c4b4be7fc74ce8d23315b53b97c97bdcbe613be089a0ffa188e686c
    Natural/evaluators/ChatGPT-0301/CoT/result.json: 07122122742a188d4800c264f378749fedd4d8ffdde6080ef4f6be5bb0fd7835
    Natural/evaluators/ChatGPT-0301/Vanilla/result.json: 2f8807573b30b197e9cc42db922d0487e0dc7947df349200cdf8a8a8b78193df
    Natural/evaluators/Falcon/CoT/result.json: a16340eec5d4b3a52840487e9fdb31d63a22f61e2bdfa458bb7d1673480dcd8d
    Natural/evaluators/Falcon/Vanilla/result.json: 19b8690c05b456d9f214d63b4f41a3619957d95f40a167995c5a0f5aacda2b13
    Natural/evaluators/GPT-4/CoT/result.json: 8a4a58a05ac40a700f12d0802f7820297b9c4d7bc1d5f987358e8326c1bd66ec
    Natural/evaluators/GPT-4/Vanilla/result.json: 4e3f72a6490e2cbac3243c0a144105a1b1c34baec2a82964bf181e9bbf8d5b4b
    Natural/evaluators/LLaMA2/CoT/result.json: bf9eb3508f4288c4ac82b30ec3d2f27afe5a3e850865c704e951a73a0b34556b
    Natural/evaluators/LLaMA2/Vanilla/result.json: 0050748ad99fcd48242f79bd5688d54b6e487d0098dde4fd9591314a93de5636
    Natural/evaluators/PaLM2/CoT/result.json: d1556cb248cc3894b8c025fc51d367dc805cdd57dbb801ccc5a6648befa41f92
    Natural/evaluators/PaLM2/Vanilla/result.json: aa2b70fa90dbcec25a134c2fb80cbe0d89ee2cd361fadaa45eddee14d12cb4ae
